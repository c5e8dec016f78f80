//! IDX.CREATE, IDX.CARD and IDX.INFO for a vector index. Here is only its definition: the feed takes that to the store.

use bstr::{BString, ByteSlice};
use rx_base::{Error, Result, shown};
use rx_host::{Calling, Peer, Reply};
use rx_index::ordered::schema::Source;
use rx_model::layout::INDEX_DEFINITIONS;
use rx_model::protocol::{Question, STORE_LINK, StoreRequest};
use rx_model::vector::{Element, Metric, VectorIndex, VectorSummary};
use rx_module::{Args, Caller, Pending, Task};

use super::access::check_name;
use crate::declared::state::VIEW;
use crate::declared::waiting::{Needs, ready};

/// From what follows VECTOR. `has_company` says that UNIQUE or another column came before.
pub fn definition(
    name: &[u8],
    source: Source,
    prefix: Option<BString>,
    field: BString,
    has_company: bool,
    mut args: Args,
) -> Result<VectorIndex> {
    let dimensions = args.count("the number of dimensions")?.min(u32::MAX.into()) as u32;
    let metric = Metric::ALL.into_iter().find(|metric| args.keyword(metric.name()));
    let metric = metric.ok_or_else(|| Error::invalid("expected COSINE, L2 or IP after the number of dimensions"))?;
    let element = Element::ALL.into_iter().find(|element| args.keyword(element.name())).unwrap_or(Element::Float32);
    if let [unknown] = args.rest() {
        return Err(Error::invalid(format!(
            "expected FLOAT32, FLOAT16, BFLOAT16, FLOAT64 or INT8, not {}",
            shown(unknown)
        )));
    } else if has_company || !args.is_empty() {
        let problem = "a vector index is not UNIQUE and has one field";
        return Err(Error::invalid(format!("{problem}: other fields filter it with no declaration")));
    } else if source == Source::Json && field.contains(&b'[') {
        return Err(Error::invalid("the path of a vector has only names and dots: a key has one vector for an index"));
    }
    let (Source::Hash | Source::Json, Some(prefix)) = (source, prefix) else {
        return Err(Error::invalid("a vector index needs TYPE HASH or TYPE JSON, and a PREFIX"));
    };
    let index =
        VectorIndex { name: name.into(), is_json: source == Source::Json, prefix, field, dimensions, metric, element };
    check_name(name).and_then(|()| index.validate()).map(|()| index)
}

pub async fn create(task: &Task, index: VectorIndex) -> Result<Reply> {
    let caller = ready(task, Needs::default().writing()).await?;
    caller.user.check_all_keys(task, "defining an index of keys")?;
    task.claim(&index.name)?;
    {
        let mut view = VIEW.write(task)?;
        let catalog = view.catalog(task);
        catalog.drop_abandoned();
        if catalog.indexes.contains_key(&index.name) || catalog.is_rowless(&index.name) {
            return Err(Error::Server("Index already exists".into()));
        } else if !view.scope.covers_any_under(&index.prefix) {
            let advice = "a vector index covers keys in scope, so change rx_indexer.prefixes or rx_indexer.exclude";
            return Err(Error::invalid(format!("no key under {} is in scope: {advice}", shown(&index.prefix))));
        }
    }
    task.call(Calling::Checked, "HSET", [INDEX_DEFINITIONS, &index.name, index.text().as_bytes()])?;
    reread(task).await
}

/// After a definition has changed, waits until the feed has read the keys that it concerns. That takes as long as there are
/// keys. A transaction leaves it to the queries that follow.
pub async fn reread(task: &Task) -> Result<Reply> {
    task.limit_time(u64::MAX);
    while !task.publish()?.vectors && task.can_wait() {
        task.next_turn("").await?;
    }
    Ok(Reply::Ok)
}

/// The definition with this name and what the store has of it, if it is that of a vector index.
pub async fn summary(task: &Task, caller: &Caller, name: &[u8]) -> Result<Option<(VectorIndex, VectorSummary)>> {
    static STORE: Peer = Peer::new(STORE_LINK);
    let Some(index) = VIEW.write(task)?.catalog(task).vectors.get(name.as_bstr()).cloned() else { return Ok(None) };
    loop {
        let readiness = task.sync(true)?;
        if readiness.is_remote && !task.can_wait() {
            return Err(Error::invalid("this needs the index server, which cannot be asked in MULTI or a script"));
        } else if readiness.store? && readiness.vectors {
            break;
        }
        task.next_turn("while the index is building").await?;
    }
    let (access, limits) = (caller.user.access.clone(), caller.meter.remaining());
    let question = Question::Vectors { db: task.db(), index: name.into(), access, limits };
    // It is never withdrawn, so it needs no ticket of its own.
    let pending = Pending::ask(task, &STORE, &StoreRequest::Ask { ticket: 0, is_pinned: false, question });
    Ok(Some((index, task.receive(&pending, "while waiting for the index").await?)))
}

/// Numbers that are not to be added up over the shards of a cluster are text.
pub fn info(index: &VectorIndex, summary: VectorSummary) -> Reply {
    let column = Reply::map([
        ("name", Reply::bytes(&index.field)),
        ("type", Reply::bytes("VECTOR")),
        ("dimensions", Reply::bytes(index.dimensions.to_string())),
        ("metric", Reply::bytes(index.metric.name())),
        ("element", Reply::bytes(index.element.name())),
    ]);
    Reply::map([
        ("name", Reply::bytes(&index.name)),
        ("type", Reply::bytes(if index.is_json { "json" } else { "hash" })),
        ("prefix", Reply::bytes(&index.prefix)),
        ("unique", Reply::Flag(false)),
        ("columns", Reply::Array(vec![column])),
        ("rows", Reply::count(summary.vectors)),
        ("unlinked", Reply::count(summary.unlinked)),
        ("wrong_type_count", Reply::count(summary.flawed)),
        ("wrong_types", Reply::map(summary.flaws.iter().map(|(key, problem)| (key, Reply::bytes(problem))))),
    ])
}
