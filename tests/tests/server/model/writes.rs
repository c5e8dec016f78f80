//! Random write commands of every kind.

use fastrand::Rng;

pub const KEYS: &[&str] = &["k0", "k1", "k2", "k3", "k4", "k5", "k6", "x0", "x1"];
pub const WORDS: &[&str] = &["red", "green", "blue", "grey"];

/// `K` and `J` are keys, `W` and `V` words, `N` and `M` numbers and `L` a label.
const TEMPLATES: &[&str] = &[
    "HSET K t W",
    "HSET K t 'W V' n N",
    "HSET K n N",
    "HSET K n N ref J",
    "HSET K ref J",
    "HSETNX K t W",
    "HINCRBY K n 1",
    "HINCRBYFLOAT K n 0.5",
    "HDEL K t",
    "HDEL K n ref",
    "HSET K a W b V c 1",
    "HDEL K a b c",
    "HPEXPIRE K 1 FIELDS 1 t",
    "HGETDEL K FIELDS 1 n",
    "SET K W",
    "SET K N",
    "MSET K W J V",
    "APPEND K ' W'",
    "INCR K",
    "GETDEL K",
    "SETRANGE K 0 W",
    "RPUSH K W V",
    "LPOP K",
    "LSET K 0 W",
    "LMOVE K J LEFT RIGHT",
    "LTRIM K 1 -1",
    "SORT K ALPHA STORE J",
    "SADD K:pals J",
    "SREM K:pals J",
    "SADD set K",
    "SREM set K",
    "SUNIONSTORE K set",
    "ZADD K 1 W",
    "XADD K * t W",
    "DEL K",
    "UNLINK K J",
    "DEL K",
    "RENAME K J",
    "RENAMENX K J",
    "COPY K J REPLACE",
    "COPY K J DB 2 REPLACE",
    "MOVE K 2",
    "PEXPIRE K 1",
    "EXPIRE K 1000",
    "PERSIST K",
    "PEXPIRE K:pals 1",
    "EVAL \"local d = redis.call('DUMP', 'K') if d then redis.call('RESTORE', 'J', 0, d, 'REPLACE') end\" 0",
    "EVAL \"redis.call('DEL', 'K') redis.call('HSET', 'K', 't', 'W')\" 0",
    "RXFOREACH 'n = N' HSET $ t W",
    "RXQUERYSTORE set W",
    "G.SWEEP",
    "HSET K v [N,M] at N,M",
    "HSET K v [M,N]",
    "HSET K v [N] at M,99",
    "HDEL K v at",
    r#"HSET K w '[{"x":N,"y":M},{"x":M,"y":2}]'"#,
    "HSET K u W",
    "HSET K u W n N",
    "HDEL K u",
    "RXQUERY g.V(K,J).property(u,W)",
    "IDX.INTO listed HSET K n N",
    "IDX.INTO listed WHERE 'n = N' HINCRBY $ n 1",
    "IDX.INSERT raw K N",
    "IDX.DEL raw K J",
    r#"SET doc:K '{"a": {"b": ["W", "V"]}}'"#,
    r#"REJI.PUT doc:K '{"a": {"b": "W"}}'"#,
    "REJI.DEL json a.b W",
    "RX2I.PUT doc:K 0 INDEX rank_int N INDEX rank_int 7",
    "RX2I.ADD doc:K rank_int N",
    "RX2I.REM doc:K rank_int N",
    "RENAME doc:K doc:J",
    "PEXPIRE doc:K 1",
    "DEL doc:K",
    r#"G.SET '{"subject": "K", "predicate": "L", "object": {"iri": "J", "n": N}}'"#,
    r#"G.SET '{"subject": "K", "predicate": {"type": "L", "inverse": "q", "n": N}, "object": "J"}'"#,
    r#"G.SET '{"subject": "K", "predicate": "L", "object": "J", "tertiary": {"predicate": "L", "object": "k0"}}'"#,
    "RXQUERY g.V(K).addE(L).to(V(J))",
    "RXQUERY g.V(K).addE(@ref,L)",
    "RXQUERY g.V(K).drop()",
    "RXQUERY g.V(K).outE(L).drop()",
    "RXQUERY g.V(K).outE(L).property(n,N)",
    "RXQUERY g.V(K).out(L).hasLabel(vertex).property(t,W)",
    "RXQUERY g.V().has(n,N).properties(t).drop()",
    "RXQUERY g.V(K).sideEffect(drop()).addV(K,thing).addE(L).to(V(J))",
    "RXQUERY g.mergeV([(T.id):K]).property(n,N)",
    "RXQUERY g.V(K).outE(L).limit(1).redis(PEXPIRE,@key,1)",
];

pub fn pick(rng: &mut Rng, items: &[&'static str]) -> &'static str {
    items[rng.usize(..items.len())]
}

pub fn random(rng: &mut Rng) -> String {
    let [number, other] = [(); 2].map(|()| rng.u8(..4).to_string());
    let values = [
        ("K", pick(rng, KEYS)),
        ("J", pick(rng, KEYS)),
        ("W", pick(rng, WORDS)),
        ("V", pick(rng, WORDS)),
        ("N", &number),
        ("M", &other),
        ("L", pick(rng, &["p", "q"])),
    ];
    let template = pick(rng, TEMPLATES).replace(".V(", ".v(").replace("(V(", "(v(");
    let fill = |piece: &str| {
        let name = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        format!(
            "{}{}",
            values.iter().find(|(known, _)| *known == name).map_or(name, |(_, value)| value),
            &piece[name.len()..]
        )
    };
    template.split_inclusive(|c: char| !c.is_alphanumeric()).map(fill).collect()
}
