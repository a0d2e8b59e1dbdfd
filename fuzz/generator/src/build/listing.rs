//! Names for tensors, and the text of the calls that make them.

use std::cell::{Cell, RefCell};
use std::fmt;

use gradlift::{Array, Complex, DType, Index, Padding, Tensor};

/// A tensor and its number in the listing. It debugs as its name.
#[derive(Clone, Copy)]
pub struct Value(pub Tensor, usize);

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.1)
    }
}

impl std::ops::Deref for Value {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.0
    }
}

/// The calls so far. Their text is kept only if it is wanted.
#[derive(Default)]
pub struct Listing {
    text: Option<RefCell<String>>,
    values: Cell<usize>,
    depth: Cell<usize>,
    /// Whether the calls have been listed already.
    repeating: Cell<bool>,
}

impl Listing {
    pub fn with_text() -> Listing {
        Listing { text: Some(RefCell::default()), ..Listing::default() }
    }

    pub fn into_text(self) -> String {
        self.text.unwrap_or_default().into_inner()
    }

    pub fn line(&self, line: impl FnOnce() -> String) {
        if let Some(text) = self.text.as_ref().filter(|_| !self.repeating.get()) {
            *text.borrow_mut() += &format!("{}{}\n", "    ".repeat(self.depth.get()), line());
        }
    }

    fn name(&self, tensor: Tensor) -> Value {
        Value(tensor, self.values.replace(self.values.get() + 1))
    }

    pub fn define(&self, tensor: Tensor, call: impl FnOnce() -> String) -> Value {
        let value = self.name(tensor);
        self.line(|| format!("let {value:?} = {}; // {}", call(), types(&[value])));
        value
    }

    pub fn define_all(&self, tensors: Vec<Tensor>, call: impl FnOnce() -> String) -> Vec<Value> {
        let values: Vec<_> = tensors.into_iter().map(|tensor| self.name(tensor)).collect();
        self.line(|| format!("let {values:?} = {}; // {}", call(), types(&values)));
        values
    }

    /// Applies `f` to `state` so many times, and lists only the first.
    pub fn once<T>(&self, times: usize, state: T, f: impl Fn(T) -> T) -> T {
        let state = f(state);
        let before = self.repeating.replace(true);
        let state = (1..times).fold(state, |state, _| f(state));
        self.repeating.set(before);
        state
    }

    /// Lists a closure. The call that takes it comes after it, and names it by its `role`.
    pub fn closure(
        &self,
        role: &str,
        parameters: Vec<Tensor>,
        body: impl FnOnce(Vec<Value>) -> Vec<Value>,
    ) -> Vec<Tensor> {
        let parameters: Vec<_> = parameters.into_iter().map(|tensor| self.name(tensor)).collect();
        self.line(|| format!("let {role} = |{parameters:?}| {{ // {}", types(&parameters)));
        self.depth.set(self.depth.get() + 1);
        let results = body(parameters);
        self.line(|| format!("{results:?}"));
        self.depth.set(self.depth.get() - 1);
        self.line(|| "};".into());
        results.plain()
    }
}

fn types(values: &[Value]) -> String {
    values.iter().map(|value| format!("{}{:?}", value.dtype(), value.shape())).collect::<Vec<_>>().join(", ")
}

/// `code`, with each word that is one of the variables replaced by its value.
pub fn substituted(code: &str, variables: &[(&str, &dyn fmt::Debug)]) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let replace = |piece: &str| {
        let (word, rest) = piece.split_at(piece.find(|c| !is_word(c)).unwrap_or(piece.len()));
        let found = variables.iter().find(|(name, _)| *name == word);
        found.map_or_else(|| piece.into(), |(_, value)| format!("{value:?}{rest}"))
    };
    code.replace(".clone()", "").replace('\n', " ").split_inclusive(|c| !is_word(c)).map(replace).collect()
}

/// Traces one of the calls, which the dice choose, and lists it. The variables that they read come first.
macro_rules! call {
    ($site:expr, $($variable:ident),* => $($form:expr),+ $(,)?) => {{
        use $crate::build::listing::{Plain, substituted};
        let forms = [$(stringify!($form)),+];
        let chosen = $site.dice.below(forms.len());
        let tensor = {
            $(let $variable = $variable.plain();)*
            let table: &[&dyn Fn() -> gradlift::Tensor] = &[$(&|| $form),+];
            table[chosen]()
        };
        let text = || substituted(forms[chosen], &[$((stringify!($variable), &$variable)),*]);
        $site.tracer.listing.define(tensor, text)
    }};
}

/// What to take along one axis.
#[derive(Clone, Debug)]
pub enum Pick {
    All,
    One(i64),
    Slice(Option<i64>, Option<i64>, i64),
    List(Vec<i64>),
    By(Value),
}

/// A variable of [`call`] as the library takes it.
pub trait Plain {
    type Plain;

    fn plain(&self) -> Self::Plain;
}

impl Plain for Value {
    type Plain = Tensor;

    fn plain(&self) -> Tensor {
        self.0
    }
}

impl Plain for Pick {
    type Plain = Index;

    fn plain(&self) -> Index {
        match self {
            Pick::All => (..).into(),
            Pick::One(at) => (*at).into(),
            Pick::Slice(start, end, step) => Index::slice(*start, *end, *step),
            Pick::List(list) => list[..].into(),
            Pick::By(indices) => indices.0.into(),
        }
    }
}

impl<T: Plain> Plain for Vec<T> {
    type Plain = Vec<T::Plain>;

    fn plain(&self) -> Vec<T::Plain> {
        self.iter().map(T::plain).collect()
    }
}

macro_rules! already_plain {
    ($($ty:ty),*) => {$(
        impl Plain for $ty {
            type Plain = $ty;

            fn plain(&self) -> $ty {
                <$ty>::clone(self)
            }
        }
    )*};
}
already_plain!(bool, usize, i64, f64, Complex<f64>, [usize; 2], DType, Padding, Array);
