//! Internal to gradlift: the derive macro for argument trees.

use proc_macro::TokenStream;
use proc_macro2::{Ident, TokenStream as Tokens};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Data, DeriveInput, Error, Fields, GenericParam, Path, parse_macro_input};

/// Makes a struct that is generic over its leaf a tree.
///
/// ```text
/// #[derive(Tree)]
/// struct Layer<T> { weights: T, bias: T }
///
/// #[derive(Tree)]
/// struct Network<T> { layers: Vec<Layer<T>>, scale: T }
/// ```
///
/// A function of `Network<Tensor>` is then called on a `Network<Array>`, its gradient comes back as a
/// `Network<Array>`, and a kernel can read and write either as its buffers. The struct has one type parameter, with
/// no bounds, and may have const parameters. Each field is a tree of that parameter.
#[proc_macro_derive(Tree)]
pub fn derive_tree(input: TokenStream) -> TokenStream {
    expand(&parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

/// The struct's one type parameter.
fn leaf_of(input: &DeriveInput) -> syn::Result<&Ident> {
    let generics = &input.generics;
    let mut types = generics.type_params();
    match (types.next(), types.next(), generics.lifetimes().next(), &generics.where_clause) {
        (Some(leaf), None, None, None) if leaf.bounds.is_empty() => Ok(&leaf.ident),
        _ => {
            let name = &input.ident;
            let message = format!(
                "a tree is generic over its leaf alone, with no bounds or lifetimes: write `struct {name}<T>`, \
                 with `T` for each tensor"
            );
            Err(Error::new(name.span(), message))
        }
    }
}

/// The struct's fields, each of which has leaves.
fn fields_of<'a>(input: &'a DeriveInput, leaf: &Ident) -> syn::Result<&'a Fields> {
    struct Search<'a>(&'a Ident, bool);
    impl Visit<'_> for Search<'_> {
        fn visit_path(&mut self, path: &Path) {
            self.1 |= path.is_ident(self.0);
            visit::visit_path(self, path);
        }
    }

    let Data::Struct(data) = &input.data else {
        return Err(Error::new(input.ident.span(), "only a struct can derive `Tree`"));
    };
    for field in &data.fields {
        let mut search = Search(leaf, false);
        search.visit_type(&field.ty);
        if !search.1 {
            let message = format!(
                "each field of a tree holds `{leaf}`: keep what is fixed at trace time outside, and capture it in \
                 the closure"
            );
            return Err(Error::new_spanned(&field.ty, message));
        }
    }
    Ok(&data.fields)
}

fn expand(input: &DeriveInput) -> syn::Result<Tokens> {
    let (name, leaf) = (&input.ident, leaf_of(input)?);
    let fields = fields_of(input, leaf)?;
    let constants = input.generics.const_params().map(|param| (&param.ident, &param.ty));
    let constants: Tokens = constants.map(|(name, ty)| quote!(const #name: #ty,)).collect();

    // The struct's type with another leaf.
    let of = |other: Tokens| {
        let arguments = input.generics.params.iter().map(|param| match param {
            GenericParam::Const(param) => param.ident.to_token_stream(),
            GenericParam::Type(_) | GenericParam::Lifetime(_) => other.clone(),
        });
        quote!(#name<#(#arguments),*>)
    };
    let (this, converted, traced) = (of(quote!(#leaf)), of(quote!(#leaf::With<__M>)), of(quote!(__Traced)));

    // Each field's calls are spanned at its type, so that an error points at a field that is no tree.
    let calls = |function: Tokens, borrow: Tokens| -> Vec<Tokens> {
        let (this, f) = (quote!(self), quote!(f));
        let call = |(member, field): (_, &syn::Field)| quote_spanned!(field.ty.span()=> #function(#borrow #this.#member, #f));
        fields.members().zip(fields).map(call).collect()
    };
    let members: Vec<_> = fields.members().collect();
    let convert = calls(quote!(::gradlift::Tree::<__L>::convert), quote!(&));
    let rebuild = calls(quote!(::gradlift::Tree::<__L>::rebuild), quote!(&));
    let lengths = calls(quote!(::gradlift::Tree::<__L>::lengths), quote!(&));
    let patterns = calls(quote!(::gradlift::Tree::<__L>::patterns), quote!(&));
    let trace = calls(quote!(::gradlift::Argument::traced), quote!(&));
    let lend = calls(quote!(::gradlift::Inputs::lend), quote!(&));
    let expose = calls(quote!(::gradlift::__derive::Writable::expose), quote!(&mut));
    let traced_types = fields.iter().map(|field| {
        let mut ty = field.ty.clone();
        Rename(leaf).visit_type_mut(&mut ty);
        ty
    });

    Ok(quote! {
        #[automatically_derived]
        impl<__L, #leaf: ::gradlift::Tree<__L>, #constants> ::gradlift::Tree<__L> for #this {
            type With<__M> = #converted;

            fn convert<__M>(&self, f: &mut impl FnMut(&__L) -> __M) -> Self::With<__M> {
                #name { #(#members: #convert),* }
            }

            fn rebuild(&self, f: &mut impl FnMut(&__L) -> __L) -> Self {
                #name { #(#members: #rebuild),* }
            }

            fn lengths(&self, f: &mut ::std::vec::Vec<usize>) {
                #(#lengths;)*
            }

            fn patterns(&self, f: &mut ::std::vec::Vec<::std::option::Option<::gradlift::Pattern>>) {
                #(#patterns;)*
            }
        }

        #[automatically_derived]
        impl<__Traced, #leaf: ::gradlift::Argument<__Traced>, #constants> ::gradlift::Argument<#traced> for #this {
            fn describe<'a>(&'a self, f: &mut impl FnMut(::gradlift::__derive::Part<'a>)) {
                #(::gradlift::Argument::<#traced_types>::describe(&self.#members, f);)*
            }

            fn traced(&self, f: &mut impl FnMut() -> ::gradlift::Tensor) -> #traced {
                #name { #(#members: #trace),* }
            }
        }

        #[automatically_derived]
        impl<#leaf: ::gradlift::Inputs, #constants> ::gradlift::Inputs for #this {
            fn lend<'a>(&'a self, f: &mut impl FnMut(::gradlift::View<'a>)) {
                #(#lend;)*
            }
        }

        #[automatically_derived]
        impl<#leaf: ::gradlift::__derive::Writable, #constants> ::gradlift::__derive::Writable for #this {
            fn expose<'a>(&'a mut self, f: &mut impl FnMut(::gradlift::__derive::ViewMut<'a>)) {
                #(#expose;)*
            }
        }
    })
}

/// Replaces the leaf parameter in a type by that of the traced struct.
struct Rename<'a>(&'a Ident);

impl VisitMut for Rename<'_> {
    fn visit_path_mut(&mut self, path: &mut Path) {
        if path.is_ident(self.0) {
            *path = syn::parse_quote!(__Traced);
        }
        visit_mut::visit_path_mut(self, path);
    }
}
