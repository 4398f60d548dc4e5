//! A plan prepared for running many times: columns are resolved to slots, and each operator yields
//! only the columns that something reads.

use std::sync::Arc;

use crate::plan::{
    AggFunc, CteId, DataType, Frame, JoinKind, Op, SetKind, SubqueryKind, Table, Value, WindowFunc,
};

pub(super) enum Expr {
    Literal(Value),
    /// A slot of one input of the operator that is `up` levels out.
    Column {
        up: usize,
        input: usize,
        slot: usize,
    },
    Param(Arc<str>, DataType),
    Call(Box<Call>),
    Subquery(Box<Subquery>),
}

pub(super) struct Call {
    pub op: Op,
    pub args: Vec<Expr>,
    pub types: Vec<DataType>,
    pub ty: DataType,
    /// Whether some operands are an error.
    pub fails: bool,
    pub overflows: bool,
    /// Whether it or an operand can fail, overflow aside.
    pub fallible: bool,
}

pub(super) struct Subquery {
    pub kind: SubqueryKind,
    pub operands: Vec<Expr>,
    /// The type at which each operand meets its column.
    pub types: Vec<DataType>,
    pub plan: Node,
    /// Where its rows are kept, if they depend on no outer row.
    pub cache: Option<usize>,
    pub fallible: bool,
}

impl Expr {
    pub fn fallible(&self) -> bool {
        match self {
            Self::Call(call) => call.fallible,
            Self::Subquery(subquery) => subquery.fallible,
            _ => false,
        }
    }
}

pub(super) enum Node {
    Scan(Arc<Table>, Vec<usize>),
    Values(Vec<Vec<Expr>>),
    /// A call that gives rows, and how often its column is wanted.
    Rows(Box<Call>, usize),
    Select(Box<Select>),
    Join(Box<Join>),
    Aggregate(Box<Aggregate>),
    Window(Box<Window>),
    Sort(Box<Sort>),
    SetOp {
        kind: SetKind,
        all: bool,
        inputs: Vec<Node>,
        keys: Vec<Key>,
        outputs: Vec<usize>,
    },
    /// An engine may compute a definition that `is_repeated` once for each read.
    With {
        id: CteId,
        definition: Box<Node>,
        is_repeated: bool,
        body: Box<Node>,
    },
    CteRef(CteId, Vec<usize>),
    Recursive {
        id: CteId,
        anchor: Box<Node>,
        step: Box<Node>,
        all: bool,
        keys: Vec<Key>,
        outputs: Vec<usize>,
    },
}

/// A filtered product, as nested loops that test each conjunct as early as they can.
pub(super) struct Select {
    pub inputs: Vec<Node>,
    /// The loops, outermost first.
    pub loops: Vec<Loop>,
    pub outputs: Vec<Expr>,
}

pub(super) struct Loop {
    pub input: usize,
    /// Conjuncts over this input alone.
    pub local: Vec<Expr>,
    /// Conjuncts that also read the outer loops' inputs.
    pub joining: Vec<Expr>,
}

/// An outer, semi, anti or lateral join.
pub(super) struct Join {
    pub inputs: [Node; 2],
    pub widths: [usize; 2],
    pub kind: JoinKind,
    pub lateral: bool,
    pub condition: Expr,
    pub outputs: Vec<Expr>,
}

/// Its input's first slots are the keys. `outputs` indexes the keys, then the calls.
pub(super) struct Aggregate {
    pub input: Node,
    pub keys: Vec<Key>,
    pub sets: Vec<Vec<usize>>,
    pub calls: Vec<Fold>,
    pub outputs: Vec<usize>,
}

/// An aggregate call over slots. The arguments of GROUPING are the keys' slots.
pub(super) struct Fold {
    pub func: AggFunc,
    pub args: Vec<Key>,
    pub order: Vec<Key>,
    pub distinct: bool,
    pub filter: Option<usize>,
    pub ty: DataType,
}

/// `outputs` indexes the input's slots, then the calls.
pub(super) struct Window {
    pub input: Node,
    pub calls: Vec<Over>,
    pub outputs: Vec<usize>,
}

pub(super) struct Over {
    pub func: WindowFunc,
    /// The arguments and result type; its function counts only if `func` is an aggregate.
    pub fold: Fold,
    pub ignore_nulls: bool,
    pub partition: Vec<Key>,
    pub order: Vec<Key>,
    pub frame: Frame,
}

/// Its input's first `width` slots are the output.
pub(super) struct Sort {
    pub input: Node,
    pub width: usize,
    pub keys: Vec<Key>,
    pub offset: Option<Expr>,
    pub fetch: Option<Expr>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Key {
    pub slot: usize,
    pub ty: DataType,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Key {
    pub fn ascending(slot: usize, ty: DataType) -> Self {
        Self { slot, ty, descending: false, nulls_first: false }
    }
}
