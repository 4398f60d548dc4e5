//! Where a server is and how to log in, from a URL and the environment, as libpq reads them.
//!
//! No message here quotes what the user gave: after a slip, any part of it may be a password.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use crate::cli::failure::Failure;

/// The settings that the driver reads, each with its environment variable.
const DRIVER: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
];

/// Those that are read here, or that change nothing.
const OWN: &[(&str, &str)] = &[
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("client_encoding", ""),
    ("fallback_application_name", ""),
    ("gssencmode", "PGGSSENCMODE"),
    ("keepalives_count", ""),
    ("tcp_user_timeout", ""),
];

const DEFAULT_HOST: &str = if cfg!(unix) { "/var/run/postgresql,/tmp" } else { "localhost" };

type Settings = BTreeMap<String, String>;

/// The settings of a connection. It has no `Debug`, since one of them is the password.
pub(super) struct Address(Settings);

impl Address {
    pub fn read(given: &str) -> Result<Self, Failure> {
        let mut address = Self(parse(given).ok_or_else(|| {
            Failure::new("--connect takes a URL, key=value settings or a database's name").with_help(
                "as in postgres://USER@HOST:PORT/DATABASE, with special characters percent-encoded",
            )
        })?);
        address.0.retain(|_, value| !value.is_empty());
        if let Some(name) = address.0.get("service").cloned().or_else(|| variable("PGSERVICE")) {
            address.fill(service(&name)?);
        }
        let known = || DRIVER.iter().chain(OWN);
        if !address.0.keys().all(|key| known().any(|(name, _)| name == key)) {
            let names: Vec<&str> = known().map(|(name, _)| *name).collect();
            return Err(Failure::new("--connect has a setting that is not supported")
                .with_help(format!("the settings are {}", names.join(", "))));
        }
        address.fill(known().filter_map(|(key, name)| Some((*key, variable(name)?))));
        if address.get("gssencmode") == Some("require") {
            return Err(Failure::new("GSSAPI encryption is not supported"));
        }
        let host = address.get("hostaddr").unwrap_or(DEFAULT_HOST).to_owned();
        let defaults =
            [("application_name", "isoplan"), ("connect_timeout", "10"), ("keepalives_idle", "30")];
        address.fill(defaults.into_iter().chain([("host", &*host)]));
        address.fill(variable("USER").or_else(|| variable("USERNAME")).map(|it| ("user", it)));
        if address.get("password").is_none() {
            address.fill(address.stored_password().map(|it| ("password", it)));
        }
        Ok(address)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// The file that a setting names, or else the one at this place in the home folder, if any.
    pub fn file(&self, key: &str, at_home: &str) -> Option<PathBuf> {
        let default = || Some(std::env::home_dir()?.join(at_home)).filter(|path| path.exists());
        self.get(key).map(PathBuf::from).or_else(default)
    }

    /// Everything but TLS, for the driver.
    pub fn config(&self) -> Result<postgres::Config, Failure> {
        let setting = |(key, _): &(&str, _)| {
            let value = self.get(key)?.replace('\\', "\\\\").replace('\'', "\\'");
            // The driver takes a list of hosts only as a repeated setting.
            let value = if *key == "host" { value.replace(',', "' host='") } else { value };
            Some(format!("{key}='{value}' "))
        };
        let text: String = DRIVER.iter().filter_map(setting).collect();
        text.parse().map_err(|error| Failure::new(format!("--connect: {}", cause(&error))))
    }

    /// Adds the settings that are still missing.
    fn fill(&mut self, more: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) {
        for (key, value) in more {
            self.0.entry(key.into()).or_insert_with(|| value.into());
        }
    }

    fn stored_password(&self) -> Option<String> {
        let path = self.file("passfile", ".pgpass")?;
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&path.metadata().ok()?) & 0o077 != 0 {
            crate::cli::output::note("warning: the password file is ignored: others can read it");
            return None;
        }
        let first = |key| self.get(key).and_then(|list| list.split(',').next());
        let (host, user) = (first("host")?, self.get("user")?);
        let host = if DEFAULT_HOST.split(',').any(|it| it == host) { "localhost" } else { host };
        let port = first("port").unwrap_or("5432");
        let wanted = [host, port, self.get("dbname").unwrap_or(user), user];
        std::fs::read_to_string(path).ok()?.lines().find_map(|line| password_in(line, wanted))
    }
}

/// Whether an argument may hold a password, and so must not be repeated.
pub(in crate::cli) fn may_hold_password(argument: &str) -> bool {
    argument.contains("password=") || (argument.contains("://") && argument.contains('@'))
}

/// What the driver's error comes down to.
pub(super) fn cause(error: &postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(own), _) => own.message().into(),
        (None, Some(source)) if error.to_string().contains("TLS") => format!("TLS: {source}"),
        (None, Some(source)) => source.to_string(),
        (None, None) => error.to_string(),
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn parse(given: &str) -> Option<Settings> {
    match given.strip_prefix("postgresql://").or_else(|| given.strip_prefix("postgres://")) {
        Some(rest) => url(rest),
        None if given.contains('=') => pairs(given),
        None if given.contains([':', '@']) => None,
        None => Some([("dbname".into(), given.into())].into()),
    }
}

fn url(text: &str) -> Option<Settings> {
    let (text, query) = text.split_once('?').unwrap_or((text, ""));
    let (login, text) = text.rsplit_once('@').unwrap_or(("", text));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (places, dbname) = text.split_once('/').unwrap_or((text, ""));
    let (mut hosts, mut ports) = (Vec::new(), Vec::new());
    for place in places.split(',') {
        let split = place.rsplit_once(':').filter(|(_, port)| !port.contains(']'));
        let (host, port) = split.unwrap_or((place, ""));
        hosts.push(host.trim_matches(['[', ']']));
        ports.push(port);
    }
    let (host, port) = (hosts.join(","), if ports.concat().is_empty() { vec![] } else { ports });
    let port = port.join(",");
    let mut parts = vec![("user", user), ("password", password), ("dbname", dbname)];
    parts.extend([("host", &*host), ("port", &*port)]);
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let pair = pair.split_once('=')?;
        parts.push(if pair == ("ssl", "true") { ("sslmode", "require") } else { pair });
    }
    let decoded = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
    parts.into_iter().map(|(key, value)| decoded(key).zip(decoded(value))).collect()
}

fn pairs(mut text: &str) -> Option<Settings> {
    let mut settings = Settings::new();
    while !text.trim().is_empty() {
        let (key, rest) = text.split_once('=')?;
        let value;
        (value, text) = match rest.trim_start().strip_prefix('\'') {
            Some(quoted) => {
                Some(until(quoted, |c| c == '\'')).and_then(|(it, rest)| Some((it, rest?)))?
            }
            None => {
                let (value, rest) = until(rest.trim_start(), char::is_whitespace);
                (value, rest.unwrap_or_default())
            }
        };
        settings.insert(key.trim().into(), value);
    }
    Some(settings)
}

/// The text before the first end that no backslash escapes, and what follows that end.
fn until(text: &str, is_end: impl Fn(char) -> bool) -> (String, Option<&str>) {
    let (mut value, mut rest) = (String::new(), text.chars());
    while let Some(next) = rest.next() {
        match next {
            '\\' => value.extend(rest.next()),
            _ if is_end(next) => return (value, Some(rest.as_str())),
            _ => value.push(next),
        }
    }
    (value, None)
}

/// The password in a line of a password file, if the line is for this host, port, database and user.
fn password_in(mut line: &str, wanted: [&str; 4]) -> Option<String> {
    for wanted in wanted {
        let (field, rest) = until(line, |c| c == ':');
        line = rest.filter(|_| field == "*" || field == wanted)?;
    }
    Some(until(line, |c| c == ':').0)
}

/// The settings in a section of the service file.
fn service(name: &str) -> Result<Settings, Failure> {
    let at_home = || Some(std::env::home_dir()?.join(".pg_service.conf"));
    let path = variable("PGSERVICEFILE").map(PathBuf::from).or_else(at_home);
    let text = path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
    let (mut lines, header) = (text.lines().map(str::trim), format!("[{name}]"));
    lines
        .find(|line| *line == header)
        .ok_or(Failure::new("the service file lacks that service"))?;
    let own = lines.take_while(|line| !line.starts_with('[')).filter(|line| !line.starts_with('#'));
    Ok(own.filter_map(|line| line.split_once('=')).map(|(k, v)| (k.into(), v.into())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(given: &str) -> Option<String> {
        let set = parse(given)?.into_iter().filter(|(_, value)| !value.is_empty());
        Some(set.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("|"))
    }

    #[test]
    fn reads_what_libpq_reads() {
        for (given, settings) in [
            ("postgres://u:p%40@h:1/d", "dbname=d|host=h|password=p@|port=1|user=u"),
            ("postgresql://u:a/b@c@h", "host=h|password=a/b@c|user=u"),
            (
                "postgres://[::1]:1,[::2]/d?ssl=true",
                "dbname=d|host=::1,::2|port=1,|sslmode=require",
            ),
            ("postgres:///d?host=%2Frun&user=a@b", "dbname=d|host=/run|user=a@b"),
            (r"host = h password='a \' b' user=u", "host=h|password=a ' b|user=u"),
            ("shop", "dbname=shop"),
            ("", ""),
        ] {
            assert_eq!(read(given).as_deref(), Some(settings));
        }
        for given in ["mysql://u:p@h/d", "postgres://u:a?b@h/d", "password='a", "user=u b"] {
            assert_eq!(read(given), None);
        }
    }

    #[test]
    fn finds_a_stored_password() {
        let wanted = ["h", "5432", "d", "u"];
        assert_eq!(password_in(r"h:*:d:u:a\:b", wanted).as_deref(), Some("a:b"));
        assert_eq!(password_in("h:*:other:u:a", wanted), None);
    }
}
