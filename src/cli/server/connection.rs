//! The connection. Everything is asked in a read-only transaction, with a timeout.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use postgres::config::SslMode;
use postgres::error::{Severity, SqlState};
use postgres::{Client, Config};
use serde_json::{Map, Value};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::{Address, cause};
use super::tls;
use crate::cli::failure::Failure;

/// Starts each query of our own, so that a report of the server's queries can leave them out.
pub(super) const MARK: &str = "/* isoplan */";

/// The longest wait for a lock, which would hold up those who wait behind us.
const LOCK_TIMEOUT_MS: u32 = 5000;

/// The server's reason not to do something. The connection is still good.
pub(in crate::cli) struct Refusal {
    pub message: String,
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::new(format!("the server says: {}", refusal.message))
    }
}

/// The outer error is the loss of the connection.
pub(super) type Reply<T> = Result<Result<T, Refusal>, Failure>;

pub(in crate::cli) struct Server {
    config: Config,
    modes: &'static [SslMode],
    tls: MakeRustlsConnect,
    timeout_ms: u32,
    /// None until it is needed, and again once it is lost.
    client: Mutex<Option<Client>>,
    /// The statistics that each name has matched.
    pub(super) statistics: Mutex<HashMap<String, Map<String, Value>>>,
}

impl Server {
    pub fn new(url: &str, timeout_ms: u32) -> Result<Self, Failure> {
        let address = Address::read(url)?;
        let ((modes, tls), config) = (tls::read(&address)?, address.config()?);
        let (client, statistics) = Default::default();
        Ok(Self { config, modes, tls, timeout_ms, client, statistics })
    }

    /// Does some work in a transaction, which is then rolled back.
    pub fn ask<T>(&self, work: impl FnOnce(&mut Client) -> Result<T, postgres::Error>) -> Reply<T> {
        let mut slot = self.client.lock().unwrap_or_else(PoisonError::into_inner);
        let mut client = slot.take().map_or_else(|| self.connect(), Ok)?;
        let begin = format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = {};
             SET LOCAL lock_timeout = {LOCK_TIMEOUT_MS}; SET LOCAL standard_conforming_strings = on",
            self.timeout_ms
        );
        let lost = |error: &postgres::Error| {
            Failure::new(format!("the connection to the server was lost: {}", cause(error)))
        };
        let outcome = match client.batch_execute(&begin).and_then(|()| work(&mut client)) {
            Ok(answer) => Ok(answer),
            Err(error) => match error.as_db_error() {
                Some(own) if own.parsed_severity() == Some(Severity::Error) => {
                    Err(Refusal { message: own.message().into() })
                }
                _ => return Err(lost(&error)),
            },
        };
        client.batch_execute("ROLLBACK").map_err(|error| lost(&error))?;
        *slot = Some(client);
        Ok(outcome)
    }

    /// Whether the last question left the connection good.
    pub fn is_connected(&self) -> bool {
        self.client.lock().unwrap_or_else(PoisonError::into_inner).is_some()
    }

    fn connect(&self) -> Result<Client, Failure> {
        let (mut config, modes, tls) = (self.config.clone(), self.modes, self.tls.clone());
        let (sender, receiver) = mpsc::channel();
        // The driver's own timeout does not cover a server that accepts and then says nothing.
        std::thread::spawn(move || {
            let mut causes = Vec::new();
            for mode in modes {
                let error = match config.ssl_mode(*mode).connect(tls.clone()) {
                    Ok(client) => return sender.send(Ok(client)).is_ok(),
                    Err(error) => error,
                };
                causes.push(cause(&error));
                let is_barred =
                    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
                if !is_barred && !error.to_string().contains("TLS") {
                    break;
                }
            }
            causes.dedup();
            sender.send(Err(causes.join("; "))).is_ok()
        });
        let hosts = self.config.get_hosts().len() as u32;
        let each = self.config.get_connect_timeout().copied().unwrap_or(Duration::MAX);
        let outcome = receiver.recv_timeout(each.saturating_mul(hosts));
        outcome
            .unwrap_or_else(|_| Err("it does not answer".into()))
            .map_err(|cause| Failure::new(format!("cannot connect to the server: {cause}")))
    }
}
