//! Which function a call calls.

use rustc_hash::FxHashMap;
use substrait_prost::extensions::simple_extension_declaration::MappingType;
use substrait_prost::{FunctionOption, Plan};

use super::Reader;
use crate::Result;
use crate::interop::build::{unknown_name, unsupported};
use crate::interop::substrait::functions::{
    ENGINE_URN, Identity, STANDARD_URN, files, standard, usual_choice,
};
use crate::plan::{Catalog, Op, UserFunction, Volatility};

/// The compound name and the URN of each function, by its anchor. A missing URN is empty.
pub(super) type Declarations<'p> = FxHashMap<u32, (&'p str, &'p str)>;

pub(super) fn declarations(plan: &Plan) -> Result<Declarations<'_>> {
    let urns: FxHashMap<_, _> =
        plan.extension_urns.iter().map(|it| (it.extension_urn_anchor, it.urn.as_str())).collect();
    let mut functions = FxHashMap::default();
    for declared in plan.extensions.iter().filter_map(|it| it.mapping_type.as_ref()) {
        match declared {
            MappingType::ExtensionFunction(it) => {
                let urn = urns.get(&it.extension_urn_reference).copied().unwrap_or_default();
                functions.insert(it.function_anchor, (it.name.as_str(), urn));
            }
            MappingType::ExtensionTypeVariation(it) => {
                return Err(unsupported(format!("the type variation `{}`", it.name)));
            }
            MappingType::ExtensionType(_) => {}
        }
    }
    Ok(functions)
}

/// A call's function and options.
pub(super) struct Function {
    identity: Identity,
    /// Whether DataFusion's meaning fills in what the standard leaves open.
    pub is_engines: bool,
}

impl Reader<'_> {
    pub(super) fn function(&mut self, anchor: u32, options: &[FunctionOption]) -> Result<Function> {
        let undeclared = || unknown_name(format!("function {anchor} is not declared"));
        let (name, urn) = *self.functions.get(&anchor).ok_or_else(undeclared)?;
        self.budget.spend(name.len() + urn.len())?;
        let urn = if urn.is_empty() && self.datafusion { ENGINE_URN } else { urn };
        let identity = Identity { name: name.into(), urn: urn.into(), options: options.to_vec() };
        Ok(Function { identity, is_engines: self.datafusion || urn == ENGINE_URN })
    }
}

impl Function {
    /// Its name, if that says which function it is; else nothing. Without a URN, only one of the
    /// standard's signatures does.
    pub fn known_name(&self) -> &str {
        let (name, urn) = (self.identity.simple_name(), &self.identity.urn);
        let file = urn.strip_prefix(STANDARD_URN);
        let is_known = match self.identity.name.split_once(':') {
            _ if urn == ENGINE_URN => true,
            Some((_, signature)) => {
                let types: Vec<_> = signature.split_terminator('_').collect();
                standard(name, &types).any(|(own, _)| urn.is_empty() || file == Some(own))
            }
            None => files(name).any(|(own, _)| file == Some(own)),
        };
        if is_known { name } else { "" }
    }

    /// The choice for the option `name`, in upper case. An engine takes the first that it can.
    pub fn option(&self, name: &str) -> Option<String> {
        let found = self.identity.options.iter().find(|it| it.name.eq_ignore_ascii_case(name))?;
        found.preference.first().map(|choice| choice.to_ascii_uppercase())
    }

    /// Whether each option but `handled` chooses what `op` does.
    pub fn has_usual_options(&self, op: Option<Op>, handled: &str) -> bool {
        self.identity.options.iter().all(|it| {
            it.name.eq_ignore_ascii_case(handled)
                || usual_choice(op, &it.name)
                    .is_some_and(|usual| self.option(&it.name).as_deref() == Some(usual))
        })
    }

    /// The function, known only by name. `is_pure` says that its operands settle its result.
    pub fn by_name(&self, is_pure: bool, catalog: &dyn Catalog) -> UserFunction {
        let Identity { urn, options, .. } = &self.identity;
        let name = self.identity.simple_name();
        let volatility = match catalog.function(&[name]) {
            _ if is_pure || urn.starts_with(STANDARD_URN) => Volatility::Immutable,
            Some(declared) if urn == ENGINE_URN && options.is_empty() => {
                return UserFunction::new(name, declared.volatility);
            }
            Some(declared) => declared.volatility,
            None => Volatility::Undeclared,
        };
        self.identity.to_function(volatility)
    }
}
