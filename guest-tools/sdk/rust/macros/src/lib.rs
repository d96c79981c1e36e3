//! The `#[tool]` attribute. Use it through `toolcell-sdk`.

#![deny(missing_docs)]
#![cfg_attr(
    not(test),
    deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)
)]

mod arguments;
mod expand;
mod options;
mod pattern;

use proc_macro::TokenStream;

/// Makes a function one of the plugin's tools.
///
/// The function's name and doc comment are the tool's name and description. It returns a `Result`
/// of a type that is `Serialize + JsonSchema`.
///
/// # Arguments
///
/// Each parameter is a property of the arguments object, of a type that is
/// `DeserializeOwned + JsonSchema`, and its doc comment describes it to the model. It is optional if
/// it is an `Option` or has a `#[default(value)]`. It also takes the `#[serde(..)]` and
/// `#[schemars(..)]` attributes of a field. Properties that no parameter names are ignored.
///
/// A lone parameter named `args` is instead the whole arguments object.
///
/// # Options
///
/// | Option | Meaning |
/// |---|---|
/// | `reads = "context:tenant_id"` | Keys to read. With no scope, `session`; a final `*` matches any ending. |
/// | `writes = ["cart", "user:facts/*"]` | Keys to write, and so to read. |
/// | `origins = "https://api.example.com"` | Origins to reach; `*` for whichever are granted. |
/// | `name = "add-item"` | The tool's name, in place of the function's. |
/// | `annotations(title = "Add", idempotentHint = true)` | MCP tool annotations. |
/// | `read_only` | Short for `annotations(readOnlyHint = true)`. |
///
/// `reads`, `writes` and `origins` each take a string or an array of them.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, function: TokenStream) -> TokenStream {
    expand::tool(options.into(), function.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
