// A shopping cart that lasts for the conversation.
package main

import (
	"fmt"

	"toolcell"
)

func init() {
	keys := []string{"session:cart"}
	toolcell.Register(addItem, toolcell.Tool{Description: "Add an item to the cart.", Writes: keys})
	toolcell.Register(removeItem, toolcell.Tool{Description: "Remove an item from the cart.", Writes: keys})
	toolcell.Register(viewCart, toolcell.Tool{Description: "Show the cart.", Reads: keys, ReadOnly: true})
	toolcell.Register(clearCart, toolcell.Tool{Description: "Empty the cart.", Writes: keys})
}

// Cart holds how many there are of each item.
type Cart map[string]int

type addArgs struct {
	Item     string `json:"item" description:"The item's name."`
	Quantity int    `json:"quantity" description:"How many to add." default:"1" minimum:"1"`
}

func addItem(args addArgs) (Cart, error) {
	return toolcell.Edit(toolcell.Session, "cart", func(cart *Cart) error {
		if (*cart)[args.Item]+args.Quantity < args.Quantity {
			return fmt.Errorf("the cart cannot hold that many of %s", args.Item)
		}
		(*cart)[args.Item] += args.Quantity
		return nil
	})
}

type removeArgs struct {
	Item     string `json:"item" description:"The item's name."`
	Quantity *int   `json:"quantity" description:"How many to remove; all of them by default." minimum:"1"`
}

func removeItem(args removeArgs) (Cart, error) {
	return toolcell.Edit(toolcell.Session, "cart", func(cart *Cart) error {
		switch held, ok := (*cart)[args.Item]; {
		case !ok:
			return fmt.Errorf("%s is not in the cart", args.Item)
		case args.Quantity == nil || *args.Quantity >= held:
			delete(*cart, args.Item)
		default:
			(*cart)[args.Item] -= *args.Quantity
		}
		return nil
	})
}

func viewCart(struct{}) (cart Cart, err error) {
	_, err = toolcell.Session.Get("cart", &cart)
	return cart, err
}

func clearCart(struct{}) (Cart, error) {
	return Cart{}, toolcell.Session.Delete("cart")
}

func main() {}
