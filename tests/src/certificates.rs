//! Certificates for servers that speak TLS.

use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rx_cli::server::Setup;
use tempfile::TempDir;

/// An authority of its own, and one certificate for 127.0.0.1 that it has signed.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn generate() -> anyhow::Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
        let (authority, key) = (CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?, KeyPair::generate()?);
        let certificate = CertificateParams::new(["127.0.0.1".to_owned()])?.signed_by(&key, &authority)?;
        let this = Self(TempDir::new()?);
        for (name, text) in [("ca-cert", authority.pem()), ("cert", certificate.pem()), ("key", key.serialize_pem())] {
            std::fs::write(this.file(name), text)?;
        }
        Ok(this)
    }

    /// `name` is `ca-cert`, `cert` or `key`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn given_to(&self, setup: Setup) -> Setup {
        ["ca-cert", "cert", "key"]
            .iter()
            .fold(setup, |setup, name| setup.option(&format!("tls-{name}-file"), self.file(name)))
    }
}
