package toolcell

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

func encode(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	// A json.RawMessage or a MarshalJSON method can hold any bytes.
	if !utf8.ValidString(text.String()) {
		return "", errors.New("it is not UTF-8")
	}
	return strings.TrimSuffix(text.String(), "\n"), nil
}

// decode keeps every digit of a number that lands in an interface, as a json.Number.
func decode(text string, target any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(target)
}

// decodeArgs decodes over the defaults of the struct that target points to.
func decodeArgs(text string, target any) error {
	args := reflect.ValueOf(target).Elem()
	for _, field := range fieldsOf(args.Type()) {
		if tag, ok := field.Tag.Lookup("default"); ok {
			value, err := parseTag(tag, field.Type)
			if err != nil {
				return err
			}
			args.FieldByIndex(field.Index).Set(value)
		}
	}
	return decode(text, target)
}

// parseTag reads a tag's text as a string, number or boolean of type t.
func parseTag(text string, t reflect.Type) (reflect.Value, error) {
	value := reflect.New(t).Elem()
	switch {
	case t.Kind() == reflect.String && t != reflect.TypeFor[json.Number]():
		value.SetString(text)
	case t.Kind() == reflect.String, t.Kind() == reflect.Bool, value.CanInt(), value.CanUint(), value.CanFloat():
		if json.Unmarshal([]byte(text), value.Addr().Interface()) != nil {
			return value, fmt.Errorf("`%s` is not a value of type %s", text, t)
		}
	default:
		return value, fmt.Errorf("it is for strings, numbers and booleans, not for %s", t)
	}
	return value, nil
}

// emptyIfNil makes the nil map or slice that target points to an empty one.
func emptyIfNil(target any) {
	if _, custom := target.(json.Marshaler); custom {
		return
	}
	switch value := reflect.ValueOf(target).Elem(); {
	case value.Kind() == reflect.Map && value.IsNil():
		value.Set(reflect.MakeMap(value.Type()))
	case value.Kind() == reflect.Slice && value.IsNil():
		value.Set(reflect.MakeSlice(value.Type(), 0, 0))
	}
}

// field is a struct field that encoding/json sees.
type field struct {
	reflect.StructField
	key     string
	options string
}

func (f field) has(option string) bool {
	return slices.Contains(strings.Split(f.options, ","), option)
}

// fieldsOf lists the fields of a struct, with those of embedded structs in their place.
func fieldsOf(t reflect.Type) []field {
	var fields []field
	for i := range t.NumField() {
		member := t.Field(i)
		tag := member.Tag.Get("json")
		key, options, _ := strings.Cut(tag, ",")
		switch {
		case tag == "-":
		case member.Anonymous && key == "" && member.Type.Kind() == reflect.Struct:
			for _, inner := range fieldsOf(member.Type) {
				inner.Index = append([]int{i}, inner.Index...)
				fields = append(fields, inner)
			}
		case member.IsExported(), member.Anonymous && pointee(member.Type).Kind() == reflect.Struct:
			if key == "" {
				key = member.Name
			}
			fields = append(fields, field{member, key, options})
		}
	}
	return fields
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
