//! What an operator takes over from the one that it replaces.

use super::Rel;
use crate::tree::Tags;

impl Rel {
    /// The same operator with the origin of `other`, and those of the user's tags on it that it lacks.
    pub(crate) fn with_provenance_of(self, other: &Self) -> Self {
        Tags::of(other).put_on(self).with_origin(other.origin())
    }
}

#[cfg(test)]
mod tests {
    use crate::plan::Builder;
    use crate::tree::{Tag, TreeNode};

    #[test]
    fn only_the_users_tags_are_taken_over() {
        let (users, own) = (Tag::new("mark"), Tag::private("mark"));
        let plan = Builder::values(&["a"], [vec![1.into()]]).build().unwrap();
        let old = plan.clone().with_tag(&users, 1).with_tag(&own, 2);
        let new = plan.with_provenance_of(&old);
        assert_eq!([new.tag(&users), new.tag(&own)], [Some(&1), None]);
    }
}
