//! Functions of a plan format whose meaning is that of the engine which runs the plan. They are known
//! only by name, and only their own format can write them.

use std::sync::LazyLock;

use super::{
    AggFunc, DataType, Op, Rel, RelKind, Rex, RexKind, UserFunction, Value, Volatility, WindowFunc,
};
use crate::tree::TreeNode;
use crate::{Error, Result};

/// A format of other engines' plans.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Foreign {
    Calcite,
    Substrait,
}

impl Foreign {
    fn prefix(self) -> &'static str {
        match self {
            Self::Calcite => "calcite:",
            Self::Substrait => "substrait:",
        }
    }

    /// The function that this format spells so: a name and, after a colon, whatever else tells it
    /// from others of that name.
    pub fn function(self, spelling: &str, volatility: Volatility) -> UserFunction {
        UserFunction::new(&format!("{}{spelling}", self.prefix()), volatility)
    }

    /// How this format spells `function`, if it is one of its own.
    pub fn spelling(self, function: UserFunction) -> Option<&'static str> {
        function.name.as_str().strip_prefix(self.prefix())
    }

    /// An operand that is a piece of syntax, such as the unit of a date.
    pub fn symbol(text: &str) -> Rex {
        Rex::literal(Value::String(text.into()), Self::symbol_type())
    }

    pub fn symbol_type() -> DataType {
        static TYPE: LazyLock<DataType> = LazyLock::new(|| DataType::named("SYMBOL"));
        *TYPE
    }

    fn of(function: UserFunction) -> Option<(Self, &'static str)> {
        let own = |format: Self| Some((format, format.spelling(function)?));
        own(Self::Calcite).or_else(|| own(Self::Substrait))
    }
}

impl UserFunction {
    /// The name that its user knows it by.
    pub(crate) fn label(self) -> &'static str {
        let name = Foreign::of(self).and_then(|(_, spelling)| spelling.split(':').next());
        name.unwrap_or(self.name.as_str())
    }
}

impl Rel {
    /// Fails if the plan calls a function of a plan format, since SQL gives its name another meaning.
    pub(crate) fn require_no_foreign_function(&self) -> Result<()> {
        let check = |function, origin| match Foreign::of(function) {
            Some((format, _)) => Err(Error::Unsupported(
                format!(
                    "`{}` of a {format:?} plan in SQL: its meaning is its engine's",
                    function.label()
                ),
                origin,
            )),
            None => Ok(()),
        };
        for rel in self.preorder_with_subqueries() {
            let aggregate = |func| match func {
                WindowFunc::Aggregate(AggFunc::User(function)) => check(function, rel.origin()),
                _ => Ok(()),
            };
            match rel.kind() {
                RelKind::Aggregate(it) => (it.calls.iter())
                    .try_for_each(|call| aggregate(WindowFunc::Aggregate(call.value.func)))?,
                RelKind::Window(it) => {
                    it.calls.iter().try_for_each(|call| aggregate(call.value.func))?;
                }
                _ => {}
            }
            for rex in rel.expressions().flat_map(TreeNode::preorder) {
                if let RexKind::Call(Op::User(function), _) = rex.kind() {
                    check(*function, rex.origin())?;
                }
            }
        }
        Ok(())
    }
}
