//! What is written between the parentheses of `#[tool(..)]`.

use proc_macro2::{Span, TokenStream};
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Error, Lit, LitBool, LitStr, Result, Token, bracketed, token};

use crate::pattern::Pattern;

#[derive(Default)]
pub struct Options {
    pub name: Option<LitStr>,
    pub reads: Vec<Pattern>,
    pub writes: Vec<Pattern>,
    pub origins: Vec<LitStr>,
    pub annotations: Vec<(String, Lit)>,
}

impl Options {
    pub fn parse(tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|option| options.add(&option)).parse2(tokens)?;
        Ok(options)
    }

    fn add(&mut self, option: &ParseNestedMeta) -> Result<()> {
        match option.path.require_ident()?.to_string().as_str() {
            "name" if self.name.is_some() => return Err(option.error("a tool has one `name`")),
            "name" => self.name = Some(option.value()?.parse()?),
            "reads" => self.reads.extend(strings(option, Pattern::to_read)?),
            "writes" => self.writes.extend(strings(option, Pattern::to_write)?),
            "origins" => self.origins.extend(strings(option, origin)?),
            "annotations" => option.parse_nested_meta(|annotation| {
                let name = annotation.path.require_ident()?.to_string();
                self.annotations.push((name, annotation.value()?.parse()?));
                Ok(())
            })?,
            "read_only" => {
                let yes = LitBool::new(true, Span::call_site());
                self.annotations
                    .push(("readOnlyHint".into(), Lit::Bool(yes)));
            }
            other => {
                return Err(option.error(format!(
                    "unknown option `{other}`; use one of \
                     reads, writes, origins, name, annotations, read_only"
                )));
            }
        }
        Ok(())
    }
}

/// Parses `= "one"` or `= ["one", "two"]`, and checks each string.
fn strings<T>(option: &ParseNestedMeta, check: fn(&LitStr) -> Result<T>) -> Result<Vec<T>> {
    let value = option.value()?;
    if !value.peek(token::Bracket) {
        return Ok(vec![check(&value.parse()?)?]);
    }
    let items;
    bracketed!(items in value);
    let items = Punctuated::<LitStr, Token![,]>::parse_terminated(&items)?;
    items.iter().map(check).collect()
}

fn origin(literal: &LitStr) -> Result<LitStr> {
    let text = literal.value();
    let has_host = matches!(
        text.split_once("://"),
        Some(("http" | "https", rest)) if !rest.is_empty() && !rest.starts_with('/')
    );
    if text != "*" && (!has_host || text.contains(char::is_whitespace)) {
        let message =
            "write an origin as `https://api.example.com`, or `*` for any that is granted";
        return Err(Error::new(literal.span(), message));
    }
    Ok(literal.clone())
}
