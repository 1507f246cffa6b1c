//! An embedded DynamoDB on loopback, reached through the SDK like the real one.

use std::net::{Ipv4Addr, TcpListener};

use anyhow::Result;
use dynoxide::Database;
use serde_json::Value as Json;

/// It serves until the process ends.
pub struct Emulator {
    /// Its endpoint, on loopback.
    pub url: String,
    /// For loading items without a request for each.
    pub database: Database,
}

impl Emulator {
    /// Starts one with no tables, on a free port.
    pub fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}", listener.local_addr()?);
        let database = Database::memory()?;
        let served = database.clone();
        // Its queries block, so it gets a thread of its own.
        std::thread::spawn(move || serve(listener, served));
        Ok(Self { url, database })
    }

    /// Makes a table from a CreateTable request, and fills it with items in DynamoDB's JSON.
    pub fn load(&self, schema: Json, items: &[Json]) -> Result<()> {
        let name = schema["TableName"].as_str().unwrap_or_default().to_string();
        self.database
            .create_table(serde_json::from_value(schema)?)?;
        let items = items
            .iter()
            .map(serde::Deserialize::deserialize)
            .collect::<Result<_, _>>()?;
        self.database
            .import_items(&name, items, Default::default())?;
        Ok(())
    }
}

fn serve(listener: TcpListener, database: Database) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        dynoxide::server::serve_on(listener, database).await;
        Ok(())
    })
}
