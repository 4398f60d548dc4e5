//! Helpers, facts and functions that Rust users add. They see values, types and tables, and never the e-graph.

use std::sync::Arc;

use super::ast::{Fact, Form};
use super::library::{Callee, Custom, Library, Operand, TableFact};
use super::scope::is_reserved;
use super::{Rules, syntax};
use crate::egraph::ir::mix;
use crate::plan::{DataType, Declaration, FunctionKind, Symbol, Table, Value, Volatility};
use crate::tree::{Origin, hash_of};
use crate::{Error, Result};

impl Rules {
    /// Adds a function of `arity` row expressions that rules added later can call.
    ///
    /// It returns a constant, such as a truth value for `if`, or `None` to keep the rule from firing.
    /// It must give the same answer for the same operands. Fingerprints know it by its name alone.
    ///
    /// ```
    /// use isoplan::egraph::Rules;
    /// use isoplan::plan::Value;
    /// use isoplan::sql::{Dialect, Schema, bind};
    /// use isoplan::verify::{SameOptions, Verdict, same};
    ///
    /// let mut rules = Rules::builtin();
    /// rules.add_helper("has-capital", 1, |operands| match operands[0].value()? {
    ///     Value::String(text) => Some(Value::Boolean(text.bytes().any(|c| c.is_ascii_uppercase()))),
    ///     _ => None,
    /// })?;
    /// // Something that we know and the schema cannot say.
    /// rules.add_fact("inhabited", 0, |table, _| table.qualified_name() == "settings")?;
    /// rules.add_text("ours.rules", r#"
    ///     (format 1)
    ///     (rule lower-has-no-capital
    ///       (holds (like (lower _) ?pattern _)) (if (has-capital ?pattern)) ~> false)
    ///
    ///     (fact (inhabited (aggregate _ _ ?r)) (if (inhabited ?r)))
    ///     (rule exists-in-inhabited
    ///       (filter ?p (mark ?rest ?r (list) ?flag)) (if (inhabited ?r))
    ///       ~> (filter ?p (with-flag ?flag true ?rest)))
    /// "#)?;
    ///
    /// let mut options = SameOptions::default();
    /// options.search.rules = rules;
    /// let schema = Schema::from_ddl("CREATE TABLE settings (name TEXT)", Dialect::Generic)?;
    /// let query = |sql| bind(sql, &schema, Dialect::Generic);
    /// for (left, right) in [
    ///     ("SELECT 1 FROM settings WHERE lower(name) LIKE '%A_'", "SELECT 1 WHERE false"),
    ///     ("SELECT 1 WHERE EXISTS (SELECT name FROM settings)", "SELECT 1"),
    /// ] {
    ///     let verdict = same(&query(left)?, &query(right)?, &schema, &options)?.verdict;
    ///     assert!(matches!(verdict, Verdict::Equivalent(_)), "{left}");
    /// }
    /// # Ok::<(), isoplan::Error>(())
    /// ```
    pub fn add_helper(
        &mut self,
        name: &str,
        arity: usize,
        compute: impl Fn(&[Operand<'_>]) -> Option<Value> + Send + Sync + 'static,
    ) -> Result<()> {
        let library = self.reserve(name)?;
        library.names.insert(name.into(), Form::Custom(library.helpers.len()));
        library.helpers.push(Custom { arity, compute: Arc::new(compute) });
        Ok(())
    }

    /// Adds a fact about a relation and `arity` further operands. It holds of the tables that pass
    /// `test`, and of whatever `fact` clauses added later derive from that.
    ///
    /// The answer must be true of every database that the results are used on. Fingerprints know the
    /// fact by its name alone. [`add_helper`](Self::add_helper) has an example.
    pub fn add_fact(
        &mut self,
        name: &str,
        arity: usize,
        test: impl Fn(&Table, &[Operand<'_>]) -> bool + Send + Sync + 'static,
    ) -> Result<()> {
        let (arity, base) = (arity.saturating_add(1), Some(TableFact(Arc::new(test))));
        self.reserve(name)?.push_fact(name, Fact { arity, clauses: Vec::new(), base });
        Ok(())
    }

    /// Declares a function, so that `(call "name" …)` can make a call of it where the query has none.
    ///
    /// The declaration should be the catalog's. It counts for all rules, in place of what the schema of
    /// a rule file says. Fingerprints do not know its evaluation.
    ///
    /// # Errors
    /// If the function is not scalar, or neither immutable nor stable.
    pub fn add_function(&mut self, name: &str, declaration: Declaration) -> Result<()> {
        let Declaration { kind, volatility, parameters, nulls, can_fail, .. } = &declaration;
        let (FunctionKind::Scalar(ty), true) = (kind, *volatility <= Volatility::Stable) else {
            let message = format!("`{name}` is no immutable or stable scalar function");
            return Err(Error::Invalid(message, Origin::UNKNOWN));
        };
        let library = Arc::make_mut(&mut self.0);
        let described = hash_of(&(name, ty, volatility, parameters, nulls, can_fail));
        library.version = mix(library.version, described);
        let has_one_signature =
            parameters.as_ref().is_some_and(|it| !it.contains(&DataType::Unknown));
        let callee = Callee { declaration: Some(declaration), is_added: true, has_one_signature };
        library.callees.insert(Symbol::new(name), callee);
        Ok(())
    }

    fn reserve(&mut self, name: &str) -> Result<&mut Library> {
        let problem = if !syntax::is_name(name) {
            "is not one word of a rule file"
        } else if is_reserved(name) || self.0.names.contains_key(name) {
            "already names something else"
        } else {
            let library = Arc::make_mut(&mut self.0);
            library.version = mix(library.version, hash_of(&name));
            return Ok(library);
        };
        Err(Error::Name(format!("`{name}` {problem}"), Origin::UNKNOWN))
    }
}
