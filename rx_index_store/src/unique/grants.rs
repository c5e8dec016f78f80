//! Finds the ACL users whose writes a unique index would lock out.

use bstr::{BString, ByteSlice};
use rx_base::{Error, Result};
use rx_host::{Calling, Host, Reply};
use rx_index::ordered::schema::Definition;

use super::writes::WRITES;

/// Fails if a user may make a write that the index would divert, and may not run the wrapper.
pub fn check_grants(host: &Host, index: &Definition) -> Result<()> {
    let prefix = index.prefix.clone().unwrap_or_default().0;
    let mut grants = Vec::new();
    for line in host.call(Calling::Read, "ACL", ["LIST"])?.into_strings() {
        let Some(user) = line.split_str(" ").nth(1) else { continue };
        let may_run = |command: &str, arguments: &[&[u8]]| {
            host.call(Calling::Read, "ACL", [b"DRYRUN", user, command.as_bytes()].iter().chain(arguments))
                == Ok(Reply::Ok)
        };
        let (keys, mut missing) = (sample_keys(&line, &prefix), Vec::new());
        for write in WRITES {
            let wrapper = write.wrapper();
            let is_allowed = |key: &BString| {
                let argument = |&sample: &&'static str| match sample {
                    "k" => &key[..],
                    "f" => &index.columns[0].name.0[..],
                    other => other.as_bytes(),
                };
                let arguments: Vec<&[u8]> = write.sample.iter().map(argument).collect();
                write.concerns(index, &arguments) && may_run(write.name, &arguments)
            };
            let is_locked_out = |key: &BString| !may_run(wrapper, &[write.name.as_bytes(), key]) && is_allowed(key);
            if !missing.contains(&wrapper) && keys.iter().any(is_locked_out) {
                missing.push(wrapper);
            }
        }
        grants.extend((!missing.is_empty()).then(|| format!("ACL SETUSER {} +{}", user.as_bstr(), missing.join(" +"))));
    }
    if grants.is_empty() {
        return Ok(());
    }
    Err(Error::invalid(format!("a unique index would stop some users' writes. First run: {}", grants.join("; "))))
}

/// Keys under the prefix that the patterns in a user's rules may match.
fn sample_keys(rules: &[u8], prefix: &[u8]) -> Vec<BString> {
    let patterns = rules.split_str(" ").filter_map(|rule| Some(rule.split_once_str("~")?.1));
    let matches =
        patterns.map(|pattern| pattern.strip_suffix(b")").unwrap_or(pattern).replace("*", "").replace("?", "x"));
    matches.flat_map(|key| [[prefix, &key].concat(), key]).chain([prefix.to_vec()]).map(BString::from).collect()
}
