/** A shopping cart, kept in the session. */

import * as z from "zod";

import { state, tool } from "./toolcell/index.ts";

const Cart = z.record(z.string(), z.int());
type Cart = z.infer<typeof Cart>;

const Item = z.string().describe("The item's name.");
const Quantity = z.int().min(1);

export const add_item = tool({
  description: "Add an item to the cart.",
  input: z.object({ item: Item, quantity: Quantity.default(1).describe("How many to add.") }),
  output: Cart,
  writes: ["session:cart"],
  run: ({ item, quantity }) =>
    state.session.edit<Cart>("cart", {}, (cart) => {
      cart[item] = (cart[item] ?? 0) + quantity;
    }),
});

export const remove_item = tool({
  description: "Remove an item from the cart.",
  input: z.object({
    item: Item,
    quantity: Quantity.optional().describe("How many to remove. By default, all of them."),
  }),
  output: Cart,
  writes: ["session:cart"],
  run: ({ item, quantity = Infinity }) =>
    state.session.edit<Cart>("cart", {}, (cart) => {
      const held = cart[item];
      if (held === undefined) throw new Error(`${item} is not in the cart`);
      if (quantity < held) cart[item] = held - quantity;
      else delete cart[item];
    }),
});

export const view_cart = tool({
  description: "Show what is in the cart.",
  output: Cart,
  reads: ["session:cart"],
  readOnly: true,
  run: () => state.session.get<Cart>("cart", {}),
});

export const clear_cart = tool({
  description: "Empty the cart.",
  output: Cart,
  writes: ["session:cart"],
  run() {
    state.session.delete("cart");
    return {};
  },
});
