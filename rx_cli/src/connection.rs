//! Reaches a server.

use anyhow::{Context, Result, anyhow};
use redis::{Client, Connection, IntoConnectionInfo};

/// A password that is not in the URL comes from REDISCLI_AUTH.
pub fn open(url: &str) -> Result<Connection> {
    let mut info = url.into_connection_info().context("the URL should look like redis://127.0.0.1:6379")?;
    if let (None, Ok(password)) = (info.redis_settings().password(), std::env::var("REDISCLI_AUTH")) {
        let settings = info.redis_settings().clone().set_password(password);
        info = info.set_redis_settings(settings);
    }
    let address = info.addr().to_string();
    Client::open(info)?
        .get_connection_with_timeout(std::time::Duration::from_secs(10))
        .map_err(|error| anyhow!("cannot connect to {address}: {error}"))
}
