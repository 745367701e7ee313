//! TLS to clients and to the database, with certificates that OpenSSL makes.

use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;

use nix::sys::signal::Signal;

use super::*;
use crate::support::daemon::{free_ports, output_of};
use crate::support::postgres::Postgres;

/// Writes `NAME.pem`, a new authority, and `server.crt` and `server.key` for 127.0.0.1 under it.
pub fn certify(folder: &Path, name: &str) {
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    let authority = format!("{request} -subj /CN={name} -keyout {name}.key -out {name}.pem");
    let server = format!(
        "{request} -subj /CN=server -keyout server.key -out server.crt -CA {name}.pem -CAkey {name}.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    );
    for line in [authority, server] {
        output_of(Command::new("openssl").args(line.split_whitespace()).current_dir(folder));
    }
}

#[test]
#[ignore = "needs OpenSSL"]
fn clients_check_the_certificate_and_a_reload_renews_it() {
    let home = home("tls = { certificate = 'server.crt', key = 'old.key' }");
    certify(home.path(), "old");
    home.run(&["serve"]).fails(2, &["old.key does not go with server.crt"]);
    let [port] = free_ports();
    configure(&home, "tls = { certificate = 'server.crt', key = 'server.key' }");
    let server = Served::with(&home, &["--listen", &format!("127.0.0.1:{port}")]);
    let mut reader =
        Person::new(&home, "reader", "viewer", &[&format!("https://127.0.0.1:{port}")]);
    let trusting = |reader: &Person, name: &str| {
        reader.run(&["status", "--ca-file", home.path().join(name).to_str().unwrap()])
    };
    holds(trusting(&reader, "old.pem").text(), "reader (viewer)");
    reader.run(&["status"]).fails(1, &["not trusted", "--ca-file"]);

    certify(home.path(), "new");
    server.signal(Signal::SIGHUP);
    wait_for_log(&server, "the new config is in force");
    trusting(&reader, "new.pem").text();
    trusting(&reader, "old.pem").fails(1, &["not trusted"]);
    trusting(&reader, "new.key").fails(2, &["holds no PEM certificate"]);
    reader.urls = format!("http://127.0.0.1:{port}");
    reader.run(&["status"]).fails(1, &["https://"]);
}

#[test]
#[ignore = "needs PostgreSQL and OpenSSL"]
fn the_database_is_reached_with_a_password_over_checked_tls() {
    let mut database = Postgres::start();
    let home = Sandbox::new();
    let url = database.url.clone();
    let create = |password: &str, options: &str| {
        let url = url.replace("postgres@", &format!("guardian:{password}@"));
        configure(&home, &format!("[journal]\nurl = '{url}?{options}'"));
        home.run(&["token", "create", "reader", "--role", "viewer"])
    };
    create("p%40ss", "sslmode=require").fails(1, &["does not support TLS", "sslmode=disable"]);

    let data = std::path::PathBuf::from(database.run("SHOW data_directory").unwrap());
    certify(home.path(), "other");
    certify(&data, "authority");
    fs::copy(data.join("authority.pem"), home.path().join("authority.pem")).unwrap();
    chown(data.join("server.key"), Some(data.metadata().unwrap().uid()), None).unwrap();
    let access =
        "hostssl all guardian 127.0.0.1/32 scram-sha-256\nhost all postgres 127.0.0.1/32 trust";
    fs::write(data.join("pg_hba.conf"), access).unwrap();
    database
        .run("CREATE USER guardian PASSWORD 'p@ss'; GRANT CREATE ON SCHEMA public TO guardian")
        .unwrap();
    database.run("ALTER SYSTEM SET ssl = on").unwrap();
    database.crash(|| {});

    create("p%40ss", "sslrootcert=other.pem")
        .fails(1, &["invalid peer certificate", "sslrootcert"]);
    let refused = create("hunter2", "sslrootcert=authority.pem");
    assert!(!refused.stderr.contains("hunter2"));
    refused.fails(1, &["password authentication failed"]);
    create("p%40ss", "sslmode=verify-full&sslrootcert=authority.pem").text();
}
