//! Kinds of trait that a user defines, and their values in a [`TraitSet`](super::TraitSet).

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::panic::RefUnwindSafe;
use std::sync::Arc;

/// A kind of physical property, whose values are those of the type. A set that was given none has
/// the default.
///
/// Copies of a plan keep a value as it is, so it should not hold column ids. Stored plans and plan
/// text leave it out.
///
/// ```
/// use isoplan::plan::{TraitDef, TraitSet};
///
/// #[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
/// struct Replicas(u8);
///
/// impl TraitDef for Replicas {
///     fn satisfies(&self, required: &Self) -> bool {
///         self.0 >= required.0
///     }
/// }
///
/// let with = |count| TraitSet::default().with(Replicas(count));
/// assert_eq!(with(3).get::<Replicas>(), Replicas(3));
/// assert!(with(3).satisfies(&with(2)) && !TraitSet::default().satisfies(&with(2)));
/// ```
pub trait TraitDef:
    Any + fmt::Debug + Clone + Default + Eq + Hash + Send + Sync + RefUnwindSafe
{
    /// Whether an output with this value can stand where `required` is asked for. It must be reflexive
    /// and transitive.
    fn satisfies(&self, required: &Self) -> bool;
}

/// A value of any kind. `None` stands for the default of that kind.
trait Erased: Any + fmt::Debug + Send + Sync + RefUnwindSafe {
    fn equals(&self, other: &dyn Erased) -> bool;
    fn hash_into(&self, state: &mut dyn Hasher);
    fn meets(&self, required: Option<&dyn Erased>) -> bool;
    fn is_met_by_default(&self) -> bool;
}

fn typed<T: TraitDef>(value: Option<&dyn Erased>) -> T {
    value.and_then(|it| (it as &dyn Any).downcast_ref()).cloned().unwrap_or_default()
}

impl<T: TraitDef> Erased for T {
    fn equals(&self, other: &dyn Erased) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }

    fn hash_into(&self, mut state: &mut dyn Hasher) {
        self.hash(&mut state);
    }

    fn meets(&self, required: Option<&dyn Erased>) -> bool {
        self.satisfies(&typed(required))
    }

    fn is_met_by_default(&self) -> bool {
        T::default().satisfies(self)
    }
}

/// The values that are not the default of their kind.
#[derive(Clone, Default)]
pub(super) struct OwnTraits(BTreeMap<TypeId, Arc<dyn Erased>>);

impl OwnTraits {
    fn of(&self, kind: TypeId) -> Option<&dyn Erased> {
        self.0.get(&kind).map(Arc::as_ref)
    }

    pub fn get<T: TraitDef>(&self) -> T {
        typed(self.of(TypeId::of::<T>()))
    }

    pub fn set<T: TraitDef>(&mut self, value: T) {
        match value == T::default() {
            true => self.0.remove(&TypeId::of::<T>()),
            false => self.0.insert(TypeId::of::<T>(), Arc::new(value)),
        };
    }

    pub fn satisfy(&self, required: &Self) -> bool {
        self.0.iter().all(|(kind, has)| has.meets(required.of(*kind)))
            && (required.0.iter())
                .all(|(kind, wants)| self.0.contains_key(kind) || wants.is_met_by_default())
    }
}

impl PartialEq for OwnTraits {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.0.values().zip(other.0.values()).all(|(a, b)| a.equals(b.as_ref()))
    }
}

impl Eq for OwnTraits {}

impl Hash for OwnTraits {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.values().for_each(|value| value.hash_into(state));
    }
}

impl fmt::Debug for OwnTraits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.values()).finish()
    }
}
