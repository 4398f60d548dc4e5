//! A live PostgreSQL.

mod address;
mod connection;
mod explain;
mod measure;
mod schema;
mod statistics;
mod tls;
mod workload;

pub(super) use self::address::may_hold_password;
pub(super) use self::connection::Server;
pub(super) use self::explain::Estimate;
pub(super) use self::measure::Measurement;
pub(super) use self::statistics::Tables;
pub(super) use self::workload::Entry;
