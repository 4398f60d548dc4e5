//! Plans to Substrait, in the forms that engines agree on: shared subplans are copied, and
//! grouping sets become a union, because engines differ on the columns that those give.

mod aggregate;
mod call;
mod expression;
mod function;
mod relation;

use indexmap::IndexSet;
use substrait_prost::extensions::simple_extension_declaration::{ExtensionFunction, MappingType};
use substrait_prost::extensions::{SimpleExtensionDeclaration, SimpleExtensionUrn};
use substrait_prost::{self as proto, Plan, PlanRel, RelRoot, Version, plan_rel};

use super::Budget;
use crate::Result;
use crate::plan::{CteId, ExprId, Rel};

/// The version of the standard that `substrait_prost` holds.
pub(super) const MINOR_VERSION: u32 = 102;

pub(super) fn plan(plan: &Rel) -> Result<Plan> {
    let mut writer = Writer::default();
    let input = writer.relation(&plan.to_logical())?;
    let names = plan.output().iter().enumerate().map(|(position, column)| match &*column.name {
        "" => format!("EXPR${position}"),
        name => name.to_owned(),
    });
    let root = RelRoot { input: Some(input), names: names.collect() };
    let urns = (1..)
        .zip(writer.urns)
        .map(|(extension_urn_anchor, urn)| SimpleExtensionUrn { extension_urn_anchor, urn });
    let functions =
        (1..).zip(writer.functions).map(|(function_anchor, (extension_urn_reference, name))| {
            let function = ExtensionFunction { extension_urn_reference, function_anchor, name };
            SimpleExtensionDeclaration {
                mapping_type: Some(MappingType::ExtensionFunction(function)),
            }
        });
    Ok(Plan {
        version: Some(Version {
            minor_number: MINOR_VERSION,
            producer: "isoplan".into(),
            ..Version::default()
        }),
        extension_urns: urns.collect(),
        extensions: functions.collect(),
        relations: vec![PlanRel { rel_type: Some(plan_rel::RelType::Root(root)) }],
        ..Plan::default()
    })
}

#[derive(Default)]
struct Writer {
    urns: IndexSet<String>,
    /// Each function's URN anchor and signature.
    functions: IndexSet<(u32, String)>,
    /// The input columns of the current operator and of those that hold its subqueries, innermost last.
    scopes: Vec<Vec<ExprId>>,
    ctes: Vec<(CteId, Rel)>,
    budget: Budget,
}

impl Writer {
    /// The anchor of the function with this URN and compound name. Anchor 0 stands for no URN.
    fn anchor(&mut self, urn: String, name: String) -> u32 {
        let urn = if urn.is_empty() { 0 } else { self.urns.insert_full(urn).0 as u32 + 1 };
        self.functions.insert_full((urn, name)).0 as u32 + 1
    }

    /// Runs `write` for an operator with these inputs.
    fn over<T>(
        &mut self,
        inputs: &[&Rel],
        write: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.scopes
            .push(inputs.iter().flat_map(|input| input.output()).map(|column| column.id).collect());
        let result = write(self);
        self.scopes.pop();
        result
    }
}

fn rel(kind: proto::rel::RelType) -> proto::Rel {
    proto::Rel { rel_type: Some(kind) }
}

fn boxed<T>(message: T) -> Option<Box<T>> {
    Some(Box::new(message))
}
