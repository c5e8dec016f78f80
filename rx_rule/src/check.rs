//! RXINDEX CHECK: each rule's set against a fresh evaluation, with no help from the guards or from memory.

use bstr::BString;
use rx_host::{Calling, Host, Reply};
use rx_model::feed::{Databases, Differences};
use rx_model::protocol::{RuleRequest, Verdict};
use rx_module::ClusterExt;

use crate::rule::{ENGINE, Rule, Rules};

/// The keys that seemed wrong when the scan met them, each with its rule. Work may have been under way then, so they
/// are looked at again at the end.
#[derive(Default)]
pub struct Check {
    suspects: Vec<(u64, BString)>,
    /// The rules whose `g.` traversals have been worked out anew, which on a replica nothing else does.
    refreshed: foldhash::HashSet<u64>,
}

const MOST_SUSPECTS: usize = 10_000;

fn problem(host: &Host, rule: &Rule, key: &[u8]) -> Option<&'static str> {
    let verdict = ENGINE
        .call::<Verdict>(
            host,
            &RuleRequest::Test { rule: rule.number, keys: [key].into_iter().collect(), write: false },
        )
        .ok();
    let is_listed = host.is_member(&rule.set_key, key);
    match verdict.map(|verdict| (verdict.members.first().copied().flatten(), verdict.wakes.first().copied().flatten()))
    {
        _ if rule.wakes.get(key).is_some_and(|time| time <= host.now()) => None,
        Some((Some(is_member), _)) if is_member == is_listed => None,
        Some((Some(true), _)) => Some("is missing from the set"),
        Some((Some(false), _)) => Some("should not be in the set"),
        _ => Some("cannot be evaluated"),
    }
}

impl Check {
    pub fn compare(&mut self, host: &Host, rules: &mut Rules, key: &[u8]) {
        for slot in rules.rules.ids().collect::<Vec<_>>() {
            if host.is_replica() && self.refreshed.insert(rules.rules[slot].number) {
                rules.rules[slot].compile(host);
            }
            let rule = &rules.rules[slot];
            let mut keys: Vec<BString> = rules.settings.scope.covers(key).then(|| key.into()).into_iter().collect();
            if rule.set_key == key {
                // The scan meets the members that are keys in scope.
                let members = host.call(Calling::Read, "SMEMBERS", [key]).into_iter().flat_map(Reply::into_strings);
                keys.extend(
                    members.filter(|member| !rules.settings.scope.covers(member) || host.open(member).is_none()),
                );
            }
            let room = MOST_SUSPECTS.saturating_sub(self.suspects.len());
            self.suspects.extend(
                keys.into_iter()
                    .filter(|key| host.is_settled(key) && problem(host, rule, key).is_some())
                    .take(room)
                    .map(|key| (rule.number, key)),
            );
        }
    }

    pub fn finish(self, host: &Host, databases: &mut Databases<Rules>) -> Vec<String> {
        let mut differences = Differences::default();
        for (&db, rules) in databases.iter() {
            host.select(db);
            for rule in rules.iter() {
                for (_, key) in self.suspects.iter().filter(|(number, _)| *number == rule.number) {
                    problem(host, rule, key).into_iter().for_each(|problem| {
                        differences.note(&format!("rule {}", rx_base::shown(&rule.name)), db, key, problem)
                    });
                }
            }
        }
        differences.take()
    }
}
