//! The client for an index server. Over `rediss://` it uses the certificates that this server uses as a replica.

use redis::io::tcp::TcpSettings;
use redis::{Client, ClientTlsConfig, IntoConnectionInfo, TlsCertificates};
use rx_base::Result;
use rx_host::{Calling, Host};
use url::Url;

use crate::link::broken;

pub fn client(host: &Host, url: &Url) -> Result<Client> {
    let info = url.as_str().into_connection_info().map_err(broken)?;
    // A question often follows a batch that has not been acknowledged yet.
    let info = info.set_tcp_settings(TcpSettings::default().set_nodelay(true));
    if url.scheme() == "redis" {
        return Client::open(info).map_err(broken);
    }
    let file = |settings: &[&str]| {
        let value = |name| host.call(Calling::Read, "CONFIG", ["GET", name]).ok()?.into_strings().nth(1);
        let path = settings.iter().find_map(|&name| value(name).filter(|path| !path.is_empty()));
        path.map(|path| std::fs::read(path.to_string()).map_err(|error| broken(format!("cannot read {path}: {error}"))))
            .transpose()
    };
    let own = file(&["tls-client-cert-file", "tls-cert-file"])?.zip(file(&["tls-client-key-file", "tls-key-file"])?);
    let certificates = TlsCertificates {
        client_tls: own.map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key }),
        root_cert: file(&["tls-ca-cert-file"])?,
    };
    Client::build_with_tls(info, certificates).map_err(broken)
}
