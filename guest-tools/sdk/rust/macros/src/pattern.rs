//! Key patterns such as `user:facts/*`, checked while compiling.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Error, LitStr, Result};

const WRITABLE_SCOPES: [&str; 5] = ["call", "run", "session", "user", "app"];
const READ_ONLY_SCOPES: [&str; 3] = ["context", "config", "runtime"];
const MAX_KEY_BYTES: usize = 256;

pub struct Pattern {
    scope: String,
    key: String,
}

impl Pattern {
    pub fn to_read(literal: &LitStr) -> Result<Self> {
        let text = literal.value();
        let (scope, key) = text.split_once(':').unwrap_or(("session", &text));
        if !WRITABLE_SCOPES.contains(&scope) && !READ_ONLY_SCOPES.contains(&scope) {
            let scopes = [&WRITABLE_SCOPES[..], &READ_ONLY_SCOPES]
                .concat()
                .join(", ");
            let message = format!("unknown scope `{scope}`; use one of {scopes}");
            return Err(Error::new(literal.span(), message));
        }
        let stem = key.strip_suffix('*').unwrap_or(key);
        if key.is_empty() || stem.len() > MAX_KEY_BYTES || stem.contains(char::is_control) {
            let message = format!("a key is 1 to {MAX_KEY_BYTES} bytes, with no control character");
            return Err(Error::new(literal.span(), message));
        }
        Ok(Self {
            scope: scope.into(),
            key: key.into(),
        })
    }

    pub fn to_write(literal: &LitStr) -> Result<Self> {
        let pattern = Self::to_read(literal)?;
        let scope = pattern.scope.as_str();
        if READ_ONLY_SCOPES.contains(&scope) {
            let message = format!("the {scope} scope is read-only; move this key to `reads`");
            return Err(Error::new(literal.span(), message));
        }
        Ok(pattern)
    }
}

impl ToTokens for Pattern {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (scope, key) = (format_ident!("{}", self.scope), &self.key);
        tokens.extend(quote! {
            ::toolcell_sdk::__private::Pattern { scope: ::toolcell_sdk::state::#scope(), key: #key }
        });
    }
}
