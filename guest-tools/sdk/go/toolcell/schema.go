package toolcell

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

type schema = map[string]any

func inputSchema(t reflect.Type) (string, error) {
	if t.Kind() != reflect.Struct {
		return "", fmt.Errorf("its arguments are of type %s: use a struct, or struct{} for none", t)
	}
	return (&deriver{input: true}).document(t)
}

// outputSchema gives "" for a tool that may return anything.
func outputSchema(t reflect.Type) (string, error) {
	text, err := (&deriver{}).document(t)
	if text == "{}" {
		return "", nil
	}
	return text, err
}

// deriver derives the JSON Schema of what encoding/json reads into a type, or writes from it.
type deriver struct {
	input     bool
	open      []reflect.Type // from the root down to the type in hand
	recursive []reflect.Type
	defs      schema
}

func (d *deriver) document(t reflect.Type) (string, error) {
	d.defs = schema{}
	root, err := d.derive(t)
	if err != nil {
		return "", err
	}
	if len(d.defs) > 0 {
		root["$defs"] = d.defs
	}
	return encode(root)
}

func (d *deriver) derive(t reflect.Type) (schema, error) {
	defName := func() string { return fmt.Sprint("type", slices.Index(d.recursive, t)+1) }
	if t.Name() != "" && slices.Contains(d.open, t) {
		if !slices.Contains(d.recursive, t) {
			d.recursive = append(d.recursive, t)
		}
		return schema{"$ref": "#/$defs/" + defName()}, nil
	}
	d.open = append(d.open, t)
	derived, err := d.byKind(t)
	d.open = d.open[:len(d.open)-1]
	if slices.Contains(d.recursive, t) {
		d.defs[defName()] = maps.Clone(derived)
	}
	return derived, err
}

func (d *deriver) byKind(t reflect.Type) (schema, error) {
	zero := reflect.Zero(t)
	switch {
	case t == reflect.TypeFor[time.Time]():
		return schema{"type": "string", "format": "date-time"}, nil
	case t == reflect.TypeFor[json.Number]():
		return schema{"type": "number"}, nil
	case t.Kind() == reflect.Interface, implements[json.Unmarshaler, json.Marshaler](d, t):
		return schema{}, nil
	case implements[encoding.TextUnmarshaler, encoding.TextMarshaler](d, t):
		if !d.input && !t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
			return schema{}, nil // a pointer's method is used only where the value is addressable
		}
		return schema{"type": "string"}, nil
	case t.Kind() == reflect.String:
		return schema{"type": "string"}, nil
	case t.Kind() == reflect.Bool:
		return schema{"type": "boolean"}, nil
	case zero.CanInt():
		return schema{"type": "integer"}, nil
	case zero.CanUint():
		return schema{"type": "integer", "minimum": 0}, nil
	case zero.CanFloat():
		return schema{"type": "number"}, nil
	case t.Kind() == reflect.Struct:
		return d.object(t)
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return schema{"type": "string", "contentEncoding": "base64"}, nil
	case t.Kind() == reflect.Slice:
		items, err := d.member(t.Elem())
		return schema{"type": "array", "items": items}, err
	case t.Kind() == reflect.Array:
		items, err := d.member(t.Elem())
		return schema{"type": "array", "items": items, "minItems": t.Len(), "maxItems": t.Len()}, err
	case t.Kind() == reflect.Map:
		values, err := d.member(t.Elem())
		return schema{"type": "object", "additionalProperties": values}, err
	case t.Kind() == reflect.Pointer:
		target, err := d.derive(t.Elem())
		return orNull(target), err
	}
	return nil, fmt.Errorf("type %s has no JSON form", t)
}

// implements reports whether t has methods of its own for the direction in hand.
func implements[Reader, Writer any](d *deriver, t reflect.Type) bool {
	if d.input {
		return reflect.PointerTo(t).Implements(reflect.TypeFor[Reader]())
	}
	return reflect.PointerTo(t).Implements(reflect.TypeFor[Writer]())
}

// member derives a type inside another, where a nil map or slice is written as null.
func (d *deriver) member(t reflect.Type) (schema, error) {
	derived, err := d.derive(t)
	if !d.input && (t.Kind() == reflect.Map || t.Kind() == reflect.Slice) {
		derived = orNull(derived)
	}
	return derived, err
}

func orNull(s schema) schema {
	if name, ok := s["type"].(string); ok {
		s["type"] = []string{name, "null"}
	} else if s["$ref"] != nil {
		return schema{"anyOf": []schema{s, {"type": "null"}}}
	}
	return s
}

func (d *deriver) object(t reflect.Type) (schema, error) {
	// The properties are joined by hand, since a map would lose the order of the fields.
	var keys, properties, required []string
	for _, f := range fieldsOf(t) {
		if slices.Contains(keys, f.key) {
			return nil, fmt.Errorf("two fields of %s are named `%s`: give one another json tag", t, f.key)
		}
		keys = append(keys, f.key)
		property, err := d.property(f)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.Name, err)
		}
		text, err := encode(schema{f.key: property})
		if err != nil {
			return nil, err
		}
		properties = append(properties, text[1:len(text)-1])
		_, hasDefault := f.Tag.Lookup("default")
		optional := d.input && (hasDefault || f.Type.Kind() == reflect.Pointer)
		if !optional && !f.has("omitempty") && !f.has("omitzero") {
			required = append(required, f.key)
		}
	}
	object := schema{"type": "object", "properties": json.RawMessage("{" + strings.Join(properties, ",") + "}")}
	if required != nil {
		object["required"] = required
	}
	if d.input {
		// encoding/json ignores case, so an unchecked "Quantity" would overwrite a checked "quantity".
		object["additionalProperties"] = false
	}
	return object, nil
}

func (d *deriver) property(f field) (schema, error) {
	if f.Anonymous && f.key == f.Name && f.Type.Kind() == reflect.Pointer {
		return nil, errors.New("an embedded pointer has no schema: embed the struct itself, or name the field")
	}
	property, err := d.member(f.Type)
	if err != nil {
		return nil, err
	}
	if f.has("string") {
		property = schema{"type": "string"}
		if f.Type.Kind() == reflect.Pointer {
			property = orNull(property)
		}
	}
	for _, keyword := range []string{
		"description", "default", "enum", "pattern", "format",
		"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems",
	} {
		if tag, ok := f.Tag.Lookup(keyword); ok {
			if property[keyword], err = d.keyword(keyword, tag, f.Type); err != nil {
				return nil, fmt.Errorf("tag `%s`: %w", keyword, err)
			}
		}
	}
	return property, nil
}

// keyword gives the value of a schema keyword from its tag on a field of type t.
func (d *deriver) keyword(keyword, tag string, t reflect.Type) (any, error) {
	switch keyword {
	case "description", "pattern", "format":
		return tag, nil
	case "default":
		if d.input && len(d.open) > 1 {
			return nil, errors.New("only the arguments themselves take defaults: use a pointer in a nested struct")
		}
	case "enum":
		var values []any
		for text := range strings.SplitSeq(tag, ",") {
			value, err := parseTag(text, pointee(t))
			if err != nil {
				return nil, err
			}
			values = append(values, value.Interface())
		}
		if t.Kind() == reflect.Pointer {
			values = append(values, nil)
		}
		return values, nil
	case "minimum", "maximum":
		t = reflect.TypeFor[json.Number]()
	default:
		t = reflect.TypeFor[uint]()
	}
	value, err := parseTag(tag, t)
	return value.Interface(), err
}
