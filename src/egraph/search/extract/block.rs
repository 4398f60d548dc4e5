//! Builds a block's joins in the order that was found for it, and binds its expressions to the
//! columns of the plan.

use rustc_hash::FxHashMap;

use super::build::Builder;
use super::positional::{no_columns, test};
use super::reshape::{conjunction, filtered, project};
use crate::cost::{InputSet, JoinGraph, Link, REORDERED, only, single};
use crate::egraph::ir::{Kind, Term};
use crate::egraph::search::untyped;
use crate::plan::{
    Attribute, AttributeSet, DataType, Join, JoinKind, Named, Op, Rel, RelKind, Rex, RexKind,
    SubqueryKind,
};
use crate::tree::{TreeNode, grow};

/// What the variables of one operator stand for.
pub(super) struct Env<'a> {
    pub params: &'a [Rex],
    /// By input, once it is built.
    pub columns: Vec<Vec<Option<Attribute>>>,
    flags: Vec<Option<Rex>>,
    /// The columns that hold repeated expressions, by the address of the positional form.
    pub hoisted: FxHashMap<usize, Rex>,
}

impl<'a> Env<'a> {
    pub fn new(params: &'a [Rex], inputs: usize) -> Self {
        let (columns, flags) = (vec![Vec::new(); inputs], vec![None; inputs]);
        Self { params, columns, flags, hoisted: FxHashMap::default() }
    }

    /// The attributes that the operator's variables can refer to.
    pub fn read(&self) -> AttributeSet {
        let mut read: AttributeSet = self.columns.iter().flatten().flatten().collect();
        self.flags.iter().flatten().for_each(|flag| read.extend(flag.references().iter()));
        read
    }
}

impl Builder<'_, '_> {
    pub fn term(&mut self, term: Term, env: &Env) -> Rex {
        let rex = self.extractor.positional.rex(term);
        self.bind(&rex, env)
    }

    pub fn terms(&mut self, terms: &[Term], env: &Env) -> Vec<Rex> {
        terms.iter().map(|term| self.term(*term, env)).collect()
    }

    fn bind_all<'r>(&mut self, list: impl IntoIterator<Item = &'r Rex>, env: &Env) -> Vec<Rex> {
        list.into_iter().map(|rex| self.bind(rex, env)).collect()
    }

    /// A positional expression over the plan's own columns.
    fn bind(&mut self, rex: &Rex, env: &Env) -> Rex {
        if let Some(column) = env.hoisted.get(&rex.address()) {
            return column.clone();
        }
        let kind = match rex.kind() {
            RexKind::Column(column) => {
                let bound = match self.extractor.positional.variable(column.id) {
                    Some(Kind::Column(label, at)) => {
                        env.columns[label.index()][at as usize].as_ref().map(Rex::column)
                    }
                    Some(Kind::Flag(label)) => env.flags[label.index()].clone(),
                    Some(Kind::Param(at)) => env.params.get(at as usize).cloned(),
                    _ => None,
                };
                return bound.expect("an expression is placed above the inputs that it reads");
            }
            RexKind::Call(op @ Op::User(_), args)
                if self.extractor.graph.terms.semantics.written =>
            {
                let args = grow(|| self.bind_all(args, env));
                let call = rex.origin().scope(|| untyped::reveal(*op, args, rex.ty()));
                return call.copy_tags_from(rex);
            }
            RexKind::Call(op, args) => RexKind::Call(*op, grow(|| self.bind_all(args, env))),
            RexKind::Subquery(kind, operands, plan) => {
                let Some(Kind::Subquery(_, class, count)) =
                    self.extractor.positional.subquery(plan)
                else {
                    return rex.clone();
                };
                let mut operands = self.bind_all(operands, env);
                let args = operands.split_off(count as usize);
                let built = self.group(self.extractor.group_of(class), &args, None);
                let plan = if *kind == SubqueryKind::Exists { built.rel } else { built.exact() };
                RexKind::Subquery(*kind, operands, plan)
            }
            RexKind::Literal(_) | RexKind::Param(_) => return rex.clone(),
        };
        Rex::new(kind, rex.ty()).with_origin(rex.origin()).copy_tags_from(rex)
    }

    /// Builds one input of the group's operator, and makes its columns known.
    pub fn input(&mut self, group: usize, at: usize, env: &mut Env) -> Rel {
        let candidate = self.extractor.chosen(self.choice, group);
        let operator = candidate.operator.clone();
        let Some(input) = operator.body.inputs.get(at) else { return no_columns(1) };
        let child = candidate.children[at].0;
        let args = self.terms(&input.args, env);
        let built = self.group(child, &args, input.source.as_ref());
        env.columns[at] = built.columns;
        built.rel
    }

    /// The group's inputs, joined and filtered.
    pub fn body(&mut self, group: usize, env: &mut Env) -> Rel {
        let joins = self.extractor.chosen(self.choice, group).joins.clone();
        let Some((graph, order)) = joins.as_deref() else { return no_columns(1) };
        let mut trees: Vec<(InputSet, Rel)> = Vec::new();
        let as_written = self.as_written(group, graph);
        for &(probe, build) in as_written.as_ref().unwrap_or(&order.joins) {
            let flipped = graph.attachment(probe).is_some();
            let (first, second) = if flipped { (build, probe) } else { (probe, build) };
            let [left, right] = [first, second].map(|set| match single(set) {
                Some(input) => self.leaf(group, graph, input, env),
                None => {
                    let at = trees.iter().position(|(of, _)| *of == set);
                    trees.swap_remove(at.expect("a join follows those that it reads")).1
                }
            });
            let placement = graph.place(first, second);
            let joined = match graph.attachment(second) {
                None => {
                    join(left, right, JoinKind::Inner, self.bind_all(&placement.on, env), false)
                }
                Some(input) => {
                    let flipped = flipped && !self.extractor.is_for_engine();
                    let attachment = Attachment { group, graph, input, flipped };
                    self.attach(attachment, left, right, &placement.on, env)
                }
            };
            trees.push((probe | build, filtered(joined, self.bind_all(&placement.after, env))));
        }
        trees.pop().map_or_else(|| self.leaf(group, graph, 0, env), |(_, tree)| tree)
    }

    /// The user's order of the joins, where an engine will find its own or else run that one today.
    fn as_written(&self, group: usize, graph: &JoinGraph) -> Option<Vec<(InputSet, InputSet)>> {
        let inputs = &self.extractor.chosen(self.choice, group).operator.body.inputs;
        (self.extractor.is_for_engine() && inputs.len() <= REORDERED).then_some(())?;
        graph.in_sequence(|at| {
            let origin = inputs.get(at).and_then(|it| it.source.as_ref()).map(Rel::origin);
            origin.filter(|it| it.is_known()).map_or((u32::MAX, 0), |it| (it.line, it.column))
        })
    }

    fn leaf(&mut self, group: usize, graph: &JoinGraph, input: usize, env: &mut Env) -> Rel {
        let rel = self.input(group, input, env);
        filtered(rel, self.bind_all(graph.filters(input), env))
    }

    fn attach(
        &mut self,
        it: Attachment,
        left: Rel,
        mut right: Rel,
        on: &[Rex],
        env: &mut Env,
    ) -> Rel {
        let Attachment { group, graph, input, flipped } = it;
        let (link, lateral) = (graph.link(input), graph.is_lateral(input));
        let bound = self.bind_all(on, env);
        // Rows that a semi or anti join drops are seen by nothing, so its flag is a constant.
        env.flags[input] = Some(Rex::boolean(link != Link::Anti));
        let kind = match link {
            Link::Inner => JoinKind::Inner,
            Link::Semi => JoinKind::Semi,
            Link::Anti => match graph.witness(input).filter(|_| flipped) {
                Some(column) => {
                    env.columns[input].iter_mut().flatten().for_each(|it| it.nullable = true);
                    let unmatched = test(Op::IsNull, [self.bind(column, env)]);
                    return filtered(join(right, left, JoinKind::Right, bound, false), [unmatched]);
                }
                None => JoinKind::Anti,
            },
            Link::Mark => {
                let is_listed = !lateral && !self.extractor.is_for_engine();
                env.flags[input] = Some(match self.lookup(on, input).filter(|_| is_listed) {
                    Some(side) => membership(&bound[0], side, right),
                    None => subquery(SubqueryKind::Exists, Vec::new(), filtered(right, bound)),
                });
                return left;
            }
            Link::Left => {
                if self.reads_flag(group, input) {
                    let attribute = Attribute::new("matched", DataType::Boolean);
                    env.flags[input] = Some(test(Op::IsNotNull, [Rex::column(&attribute)]));
                    let mut columns: Vec<Named<Rex>> = Vec::new();
                    for column in env.columns[input].iter().flatten() {
                        if columns.iter().all(|kept| kept.attribute.id != column.id) {
                            columns.push(Named::column(column));
                        }
                    }
                    columns.push(Named { attribute, value: Rex::boolean(true) });
                    right = project(right, columns, None);
                }
                env.columns[input].iter_mut().flatten().for_each(|column| column.nullable = true);
                if flipped {
                    return join(right, left, JoinKind::Right, bound, false);
                }
                JoinKind::Left
            }
        };
        join(left, right, kind, bound, lateral)
    }

    fn reads_flag(&self, group: usize, input: usize) -> bool {
        let terms = &self.extractor.graph.terms;
        let other = |term| !matches!(terms.kind(term), Kind::Flag(label) if label.index() == input);
        let operator = &self.extractor.chosen(self.choice, group).operator;
        !operator.terms().all(|term| terms.all_variables(term, other))
    }

    /// If `on` only equates a column of `input` with one of another input, which operand the first is.
    fn lookup(&self, on: &[Rex], input: usize) -> Option<usize> {
        let [condition] = on else { return None };
        let RexKind::Call(Op::Eq, args) = condition.kind() else { return None };
        let of = |arg: &Rex| Some(only(self.extractor.positional.slot(arg.as_column()?.id)?.input));
        let sides = [of(&args[0])?, of(&args[1])?];
        sides.iter().position(|side| *side == only(input)).filter(|_| sides[0] != sides[1])
    }
}

/// An input that is joined to the rest of its block, and whether it is the probe side.
struct Attachment<'a> {
    group: usize,
    graph: &'a JoinGraph,
    input: usize,
    flipped: bool,
}

fn join(left: Rel, right: Rel, kind: JoinKind, on: Vec<Rex>, lateral: bool) -> Rel {
    let join = Join { left, right, kind, condition: conjunction(on) };
    Rel::new(if lateral { RelKind::Correlate(join) } else { RelKind::Join(join) })
}

fn subquery(kind: SubqueryKind, operands: Vec<Rex>, plan: Rel) -> Rex {
    Rex::new(RexKind::Subquery(kind, operands, plan), DataType::Boolean)
}

/// A mark as an uncorrelated IN, which every engine runs once. `side` of `equality` reads `rows`.
fn membership(equality: &Rex, side: usize, rows: Rel) -> Rex {
    let [listed, operand] = [side, 1 - side].map(|at| equality.operands()[at].clone());
    let attribute =
        listed.as_column().map_or(Attribute::new("", listed.ty()), Attribute::new_instance);
    let plan = project(rows, vec![Named { attribute, value: listed }], None);
    test(Op::IsTrue, [subquery(SubqueryKind::Any(Op::Eq), vec![operand], plan)])
}
