//! Limits an SQL argument to parsed statement forms, in PostgreSQL's dialect.
//!
//! A form says nothing of what triggers, views or operators do, so the database's own grants
//! remain the outer limit.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlparser::ast::{
    AlterTableOperation, BinaryOperator, ColumnOption, Expr, ObjectName, Query, Select, SetExpr,
    Statement, TableFactor, Visit, Visitor,
};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;

use crate::Arguments;

/// With these, a database could find a statement where the parser saw a comment or a string.
const AMBIGUOUS: [(&str, &str); 4] =
    [(";", "a second statement"), ("--", "a comment"), ("/*", "a comment"), ("\\", "a backslash")];
const MAX_BYTES: usize = 8 * 1024;
/// Two bytes, such as `[]` after a type, can add a level to the syntax tree, and the parser limits
/// only some kinds of nesting. Printing and dropping the tree recurse, so they get a stack of their own.
const STACK_BYTES: usize = MAX_BYTES / 2 * 32 * 1024;

/// Any other function may write, as `nextval` and `pg_terminate_backend` do.
const HARMLESS_FUNCTIONS: &str = "abs age array array_agg array_length avg bool_and bool_or \
    cardinality char_length clock_timestamp coalesce concat count current_database current_date \
    current_schema current_timestamp current_user date_part date_trunc dense_rank format_type \
    gen_random_uuid generate_series greatest json_agg json_build_object jsonb_agg \
    jsonb_build_object lag lead least left length localtimestamp lower max min now nullif \
    percentile_cont percentile_disc pg_blocking_pids pg_database_size pg_get_constraintdef \
    pg_get_indexdef pg_is_in_recovery pg_last_xact_replay_timestamp pg_relation_size \
    pg_size_pretty pg_total_relation_size pg_wal_lsn_diff rank regexp_replace replace right round \
    row_number split_part stddev string_agg sum to_char to_timestamp unnest upper version";

/// The `sql` table of a rule.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SqlLimit {
    /// The argument that holds the statement.
    #[serde(default = "default_argument")]
    pub argument: String,
    /// The kinds of statement that are allowed.
    forms: Vec<StatementForm>,
    /// Every table that a statement names, spelt as it does: `orders` is not `public.orders`.
    #[serde(default)]
    tables: Vec<String>,
    /// Functions to allow besides the harmless ones.
    #[serde(default)]
    functions: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum StatementForm {
    Select,
    AddColumn,
    CreateIndex,
    Analyze,
    Insert,
    Update,
    Delete,
    EndSession,
}

fn default_argument() -> String {
    "sql".into()
}

impl StatementForm {
    fn of(statement: &Statement) -> Option<Self> {
        match statement {
            Statement::Query(_) => Some(Self::Select),
            Statement::AlterTable(alter) => {
                alter.operations.iter().all(adds_plain_column).then_some(Self::AddColumn)
            }
            Statement::CreateIndex(_) => Some(Self::CreateIndex),
            Statement::Analyze(analyze) => analyze.table_name.as_ref().map(|_| Self::Analyze),
            Statement::Insert(insert) => insert.on.is_none().then_some(Self::Insert),
            Statement::Update(update) => update.selection.as_ref().map(|_| Self::Update),
            Statement::Delete(delete) => delete.selection.as_ref().map(|_| Self::Delete),
            _ => None,
        }
    }

    fn shape(self) -> &'static str {
        match self {
            Self::Select => "SELECT",
            Self::AddColumn => {
                "ALTER TABLE … ADD COLUMN with no serial type, and no constraint but NOT NULL or DEFAULT"
            }
            Self::CreateIndex => "CREATE INDEX",
            Self::Analyze => "ANALYZE of one table",
            Self::Insert => "INSERT with no ON CONFLICT",
            Self::Update => "UPDATE … WHERE",
            Self::Delete => "DELETE … WHERE",
            Self::EndSession => {
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = NUMBER [AND …]"
            }
        }
    }
}

impl SqlLimit {
    pub fn check_among(&self, arguments: &Arguments) -> Result<(), String> {
        let sql = arguments.get(&self.argument).and_then(|value| value.as_str());
        self.check(sql.ok_or_else(|| format!("the argument {} must hold SQL", self.argument))?)
    }

    fn check(&self, sql: &str) -> Result<(), String> {
        check(sql, &self.forms, StatementScan::new(Some(&self.tables), &self.functions))
    }

    pub fn allows_nothing(&self) -> bool {
        let names_a_table = self.forms.iter().any(|form| *form != StatementForm::EndSession);
        self.forms.is_empty() || (names_a_table && self.tables.is_empty())
    }

    /// The limits in words, for whoever writes the statement.
    pub fn describe(&self) -> String {
        let tables = match self.tables.as_slice() {
            [] => String::new(),
            tables => format!("; tables: {}", tables.join(", ")),
        };
        format!("One statement: {}{tables}", shapes(&self.forms))
    }
}

/// Passes one SELECT that neither writes, locks rows, nor calls a function that might.
pub fn check_pure_read(sql: &str) -> Result<(), String> {
    check(sql, &[StatementForm::Select], StatementScan::new(None, &[]))
}

fn check(sql: &str, forms: &[StatementForm], inspection: StatementScan<'_>) -> Result<(), String> {
    let sql = sql.trim().trim_end_matches(';');
    if sql.len() > MAX_BYTES {
        return Err(format!("the statement takes {} bytes; the limit is {MAX_BYTES}", sql.len()));
    }
    if let Some((mark, what)) = AMBIGUOUS.iter().find(|(mark, _)| sql.contains(mark)) {
        return Err(format!("the statement holds {mark}, and {what} is not allowed"));
    }
    stacker::grow(STACK_BYTES, || parse_and_scan(sql, forms, inspection))
}

fn parse_and_scan(
    sql: &str,
    forms: &[StatementForm],
    mut inspection: StatementScan<'_>,
) -> Result<(), String> {
    let statements = Parser::parse_sql(&PostgreSqlDialect {}, sql);
    let statements =
        statements.map_err(|error| format!("the statement cannot be read: {error}"))?;
    let ended = statements.first().filter(|_| forms.contains(&StatementForm::EndSession));
    if let Some(conditions) = ended.and_then(conditions_on_one_session) {
        let mut inspection = StatementScan::new(Some(&[]), &[]);
        return conditions.visit(&mut inspection).break_value().map_or(Ok(()), Err);
    }
    match statements.as_slice() {
        [only] if StatementForm::of(only).is_some_and(|form| forms.contains(&form)) => {
            only.visit(&mut inspection).break_value().map_or(Ok(()), Err)
        }
        _ => Err(format!("the statement must be {}", shapes(forms))),
    }
}

fn shapes(forms: &[StatementForm]) -> String {
    Vec::from_iter(forms.iter().map(|form| form.shape())).join(", or ")
}

/// Set if the statement can end only the session whose number it gives. Holds its WHERE clause, if any.
fn conditions_on_one_session(statement: &Statement) -> Option<&Option<Expr>> {
    let Statement::Query(query) = statement else { return None };
    let conditions = &query.body.as_select()?.selection;
    let text = statement.to_string().to_lowercase();
    let call = text.strip_prefix("select pg_terminate_backend(")?;
    let pid = match conditions {
        None => call.strip_suffix(')')?.to_owned(),
        Some(all) => {
            let rest = call.strip_prefix("pid) from pg_stat_activity where ")?;
            let mut first = Some(all).filter(|all| all.to_string().to_lowercase() == rest)?;
            while let Expr::BinaryOp { left, op: BinaryOperator::And, .. } = first {
                first = left;
            }
            first.to_string().to_lowercase().strip_prefix("pid = ")?.to_owned()
        }
    };
    pid.parse::<u32>().is_ok().then_some(conditions)
}

fn adds_plain_column(operation: &AlterTableOperation) -> bool {
    let AlterTableOperation::AddColumn { column_def, .. } = operation else { return false };
    // A serial type is a default from a sequence, which rewrites the whole table under a lock.
    let kind = column_def.data_type.to_string().to_lowercase().replace('"', "");
    let kind = kind.rsplit('.').next().unwrap_or_default();
    !["serial", "smallserial", "bigserial"].iter().any(|serial| kind.starts_with(serial))
        && column_def.options.iter().all(|definition| {
            matches!(
                definition.option,
                ColumnOption::Null | ColumnOption::NotNull | ColumnOption::Default(_)
            )
        })
}

/// Looks through a statement for what its outer form does not show.
struct StatementScan<'a> {
    /// `None` when any table will do.
    tables: Option<&'a [String]>,
    functions: &'a [String],
    statements: usize,
}

impl<'a> StatementScan<'a> {
    fn new(tables: Option<&'a [String]>, functions: &'a [String]) -> Self {
        Self { tables, functions, statements: 0 }
    }

    fn function(&self, name: &ObjectName) -> ControlFlow<String> {
        let name = fold(name);
        let mut known =
            HARMLESS_FUNCTIONS.split(' ').chain(self.functions.iter().map(String::as_str));
        require(known.any(|known| known == name), || {
            format!("the function {name} is not known to be harmless")
        })
    }
}

impl Visitor for StatementScan<'_> {
    type Break = String;

    fn pre_visit_statement(&mut self, _: &Statement) -> ControlFlow<String> {
        self.statements += 1;
        require(self.statements == 1, || "the statement holds another, which writes".into())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<String> {
        require(query.locks.is_empty(), || "the statement locks rows".into())?;
        require(!has_table_command(&query.body), || "write SELECT * FROM, not TABLE".into())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<String> {
        require(select.into.is_none(), || "SELECT INTO creates a table".into())
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<String> {
        let Some(tables) = self.tables else { return ControlFlow::Continue(()) };
        let name = fold(name);
        require(tables.contains(&name), || {
            format!("the table {name} is not among the rule's: {}", tables.join(", "))
        })
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<String> {
        match factor {
            TableFactor::Table { name, args: Some(_), .. } | TableFactor::Function { name, .. } => {
                self.function(name)
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<String> {
        match expression {
            Expr::Function(function) => self.function(&function.name),
            _ => ControlFlow::Continue(()),
        }
    }
}

/// The walk does not report the table of a `TABLE name` command.
fn has_table_command(body: &SetExpr) -> bool {
    match body {
        SetExpr::SetOperation { left, right, .. } => {
            has_table_command(left) || has_table_command(right)
        }
        other => matches!(other, SetExpr::Table(_)),
    }
}

fn require(holds: bool, objection: impl FnOnce() -> String) -> ControlFlow<String> {
    if holds { ControlFlow::Continue(()) } else { ControlFlow::Break(objection()) }
}

/// A name as PostgreSQL takes it: in lower case unless quoted.
fn fold(name: &ObjectName) -> String {
    let parts = name.0.iter().map(|part| match part.as_ident() {
        Some(word) if word.quote_style.is_none() => word.value.to_ascii_lowercase(),
        Some(word) if !word.value.contains('.') => word.value.clone(),
        _ => part.to_string(),
    });
    parts.collect::<Vec<_>>().join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn judge(cases: &[(&str, &str)], check: impl Fn(&str) -> Result<(), String>) {
        for (sql, objection) in cases {
            let found = check(sql).err().unwrap_or_default();
            assert!(
                found.contains(objection) && found.is_empty() == objection.is_empty(),
                "{sql}: {found}"
            );
        }
    }

    #[test]
    fn a_write_that_looks_like_a_read_is_not_one() {
        let cases = [
            ("select count(*), max(now() - query_start) from pg_stat_activity;", ""),
            ("WITH late AS (SELECT id FROM orders) SELECT * FROM late, generate_series(1, 2)", ""),
            ("WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone", "holds another"),
            ("WITH ids AS (SELECT 1) UPDATE orders SET paid = true", "holds another"),
            ("SELECT 1; DROP TABLE orders", "a second statement"),
            ("SELECT 1 /* why */", "a comment"),
            ("SELECT * INTO copy FROM orders", "creates a table"),
            ("SELECT * FROM (SELECT * FROM orders FOR UPDATE) AS held", "locks rows"),
            ("SELECT id FROM orders ORDER BY nextval('ids')", "function nextval"),
            ("SELECT * FROM pg_terminate_backend(7)", "function pg_terminate_backend"),
            ("SELECT * FROM orders, LATERAL setval('ids', 1)", "function setval"),
            ("SELECT other.count(1)", "function other.count"),
            ("EXPLAIN ANALYZE DELETE FROM orders", "must be SELECT"),
            ("kubectl delete pod web --dry-run=none", "not allowed"),
            ("", "must be SELECT"),
        ];
        judge(&cases, check_pure_read);
    }

    #[test]
    fn the_deepest_statement_within_the_limit_is_judged() {
        let deep =
            |start: &str, level: &str| format!("{start}{}", level.repeat(8000 / level.len()));
        for level in ["+1", "::int", " UNION SELECT 1"] {
            assert_eq!(check_pure_read(&deep("SELECT 1", level)), Ok(()), "{level}");
        }
        let refusal = check_pure_read(&deep("ALTER TABLE t ADD c int", "[]")).unwrap_err();
        assert_eq!(refusal, "the statement must be SELECT");
    }

    #[test]
    fn only_one_session_can_be_ended_and_the_rule_needs_no_table() {
        let limit: SqlLimit = toml::from_str("forms = ['end_session']").unwrap();
        assert!(!limit.allows_nothing());
        let each = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity";
        let cases = [
            ("select PG_TERMINATE_BACKEND( 42 );".to_owned(), ""),
            (format!("{each} WHERE pid = 42 AND xact_start < now() - interval '2 seconds'"), ""),
            (each.to_owned(), "must be"),
            (format!("{each} WHERE pid > 42"), "must be"),
            (format!("{each} WHERE pid = 42 AND true OR true"), "must be"),
            (format!("{each} WHERE pid = 42 UNION {each}"), "must be"),
            (format!("{each} WHERE pid = 42 ORDER BY pg_terminate_backend(7)"), "must be"),
            (format!("{each} WHERE pid = 42 AND pg_terminate_backend(7)"), "not known"),
            (format!("{each} WHERE pid = 42 AND EXISTS (SELECT 1 FROM users)"), "table users"),
            ("SELECT pg_terminate_backend(42), pg_terminate_backend(7)".to_owned(), "must be"),
        ];
        let cases = Vec::from_iter(cases.iter().map(|(sql, objection)| (sql.as_str(), *objection)));
        judge(&cases, |sql| limit.check(sql));
    }

    #[test]
    fn a_rule_allows_only_its_forms_on_its_tables() {
        let limit = "forms = ['add_column', 'create_index', 'update', 'insert', 'delete']\n\
                     tables = ['orders', 'shop.carts']";
        let limit: SqlLimit = toml::from_str(limit).unwrap();
        let cases = [
            ("ALTER TABLE orders ADD COLUMN email text", ""),
            ("alter table \"orders\" add if not exists at timestamptz not null default now();", ""),
            ("CREATE INDEX CONCURRENTLY ON Shop.Carts (lower(email))", ""),
            ("UPDATE orders SET status = 'retry' WHERE id = 7", ""),
            ("UPDATE orders SET status = 'retry'", "UPDATE … WHERE"),
            ("ALTER TABLE orders ADD COLUMN email text, DROP COLUMN total", "must be ALTER"),
            ("ALTER TABLE orders ADD COLUMN owner int REFERENCES users", "no constraint"),
            ("ALTER TABLE orders ADD COLUMN n int DEFAULT nextval('ids')", "function nextval"),
            ("ALTER TABLE orders ADD COLUMN n bigserial", "no serial type"),
            ("ALTER TABLE orders ADD COLUMN n \"serial4\" NOT NULL", "no serial type"),
            ("ALTER TABLE orders ADD COLUMN serial text", ""),
            ("ALTER TABLE users ADD COLUMN email text", "table users"),
            ("ALTER TABLE \"Orders\" ADD COLUMN email text", "table Orders"),
            ("ALTER TABLE \"shop.carts\" ADD COLUMN email text", "is not among"),
            ("ALTER TABLE archive.orders ADD COLUMN email text", "table archive.orders"),
            ("CREATE INDEX ON users (email)", "table users"),
            ("UPDATE orders SET note = (SELECT name FROM users) WHERE id = 7", "table users"),
            ("INSERT INTO users VALUES (1)", "table users"),
            ("DELETE FROM users WHERE id = 7", "table users"),
            ("INSERT INTO orders SELECT * FROM orders UNION TABLE users", "not TABLE"),
            ("DROP TABLE orders", "must be"),
        ];
        judge(&cases, |sql| limit.check(sql));
    }
}
