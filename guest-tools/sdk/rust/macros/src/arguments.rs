//! From a function's parameters to the type of its arguments object.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, FnArg, Ident, Pat, Result, Signature, Type};

/// The attributes of a parameter that describe its property, and that rustc would refuse there.
const PROPERTY_ATTRIBUTES: [&str; 4] = ["doc", "default", "serde", "schemars"];

pub struct Arguments {
    /// Items that define the type `__Arguments`.
    pub definition: TokenStream,
    /// What to pass for each parameter, given a variable `__arguments` of that type.
    pub values: Vec<TokenStream>,
}

impl Arguments {
    /// Reads the parameters, and takes their properties' attributes off them.
    pub fn take_from(signature: &mut Signature) -> Result<Self> {
        let parameters = signature.inputs.iter_mut().map(Parameter::take_from);
        match parameters.collect::<Result<Vec<_>>>()?.as_slice() {
            [only] if only.name == "args" => Self::whole(only),
            parameters => Self::properties(parameters),
        }
    }

    fn whole(parameter: &Parameter) -> Result<Self> {
        if let Some(attribute) = parameter.attributes.first() {
            let message = "`args` is the whole arguments object; put this on its type instead";
            return Err(Error::new_spanned(attribute, message));
        }
        let ty = &parameter.ty;
        Ok(Self {
            definition: quote!(type __Arguments = #ty;),
            values: vec![quote!(__arguments)],
        })
    }

    fn properties(parameters: &[Parameter]) -> Result<Self> {
        let (mut fields, mut defaults, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for parameter in parameters {
            let Parameter { name, ty, .. } = parameter;
            for attribute in &parameter.attributes {
                if attribute.path().is_ident("default") {
                    let value: Expr = attribute.parse_args()?;
                    let function = format_ident!("__default_{}", name.unraw());
                    let path = function.to_string();
                    defaults.push(quote!(fn #function() -> #ty { #value }));
                    fields.push(quote!(#[serde(default = #path)]));
                } else {
                    fields.push(quote!(#attribute));
                }
            }
            fields.push(quote!(#name: #ty,));
            values.push(quote!(__arguments.#name));
        }
        let definition = quote! {
            #[derive(
                ::toolcell_sdk::__private::serde::Deserialize,
                ::toolcell_sdk::__private::schemars::JsonSchema,
            )]
            #[serde(crate = "::toolcell_sdk::__private::serde", expecting = "an object")]
            #[schemars(crate = "::toolcell_sdk::__private::schemars")]
            struct __Arguments { #(#fields)* }

            #(#defaults)*
        };
        Ok(Self { definition, values })
    }
}

struct Parameter {
    name: Ident,
    ty: Type,
    attributes: Vec<Attribute>,
}

impl Parameter {
    fn take_from(input: &mut FnArg) -> Result<Self> {
        let FnArg::Typed(input) = input else {
            let message = "a tool is a free function; it cannot take `self`";
            return Err(Error::new_spanned(input, message));
        };
        let Pat::Ident(binding) = &*input.pat else {
            let message = "give this parameter a plain name, which the model will use";
            return Err(Error::new_spanned(&input.pat, message));
        };
        if matches!(*input.ty, Type::Reference(_) | Type::ImplTrait(_)) {
            let message = "a tool's parameter needs an owned, concrete type, such as `String`";
            return Err(Error::new_spanned(&input.ty, message));
        }
        let describes_property = |attribute: &mut Attribute| {
            let path = attribute.path();
            PROPERTY_ATTRIBUTES.iter().any(|name| path.is_ident(name))
        };
        Ok(Self {
            name: binding.ident.clone(),
            ty: (*input.ty).clone(),
            attributes: input.attrs.extract_if(.., describes_property).collect(),
        })
    }
}
