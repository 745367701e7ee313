//! A real llama.cpp server on loopback, with one of the models that `.ci/install` puts on PATH.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use super::daemon::{Daemon, free_ports};

pub struct Llama {
    pub url: String,
    _daemon: Daemon,
}

impl Llama {
    pub fn start(model: &str, options: &str, folder: &Path) -> Self {
        let path = std::env::var_os("PATH").unwrap();
        let mut files = std::env::split_paths(&path).map(|dir| dir.join(format!("{model}.gguf")));
        let file =
            files.find(|file| file.exists()).unwrap_or_else(|| panic!("no {model}.gguf on PATH"));
        let ([port], folder) = (free_ports(), folder.join(model));
        std::fs::create_dir_all(&folder).unwrap();
        let mut command = Command::new("llama-server");
        command.args(["--host", "127.0.0.1", "--port", &port.to_string(), "--alias", model]);
        // On a busy machine, several threads spend their time waiting for one another.
        command.args("--offline --no-ui --parallel 1 --threads 1 --cache-ram 0".split(' '));
        // On a CPU, flash attention makes each token several times slower.
        command.args(["--flash-attn", "off"]);
        let mut daemon =
            Daemon::start(command.args(options.split(' ')).arg("--model").arg(file), &folder);
        daemon.wait_until(|| health(port).is_ok_and(|answer| answer.contains(" 200 ")));
        Self { url: format!("http://127.0.0.1:{port}"), _daemon: daemon }
    }

    /// all-MiniLM-L6-v2 and a cross-encoder, with the `[knowledge]` settings that name them.
    pub fn for_search(folder: &Path) -> [(Self, String); 2] {
        let servers = [
            ("embeddings", "all-MiniLM-L6-v2", "--embeddings"),
            ("reranker", "ms-marco-MiniLM-L6-v2", "--reranking"),
        ];
        servers.map(|(role, model, option)| {
            let server = Self::start(model, option, folder);
            let url = &server.url;
            let setting =
                format!("{role} = {{ base_url = '{url}', name = '{model}', timeout = '5m' }}\n");
            (server, setting)
        })
    }
}

fn health(port: u16) -> std::io::Result<String> {
    let mut connection = TcpStream::connect(("127.0.0.1", port))?;
    connection.write_all(b"GET /health HTTP/1.0\r\n\r\n")?;
    let mut status = [0; 16];
    connection.read_exact(&mut status)?;
    Ok(String::from_utf8_lossy(&status).into_owned())
}
