//! `mercator load`, on files as other tools write them.

use rx_tests::Rig;
use serde_json::json;

use super::{load, load_with, run};

#[test]
fn a_vertex_of_neptune_gathers_its_labels_and_values_from_all_its_rows() {
    let mut rig = Rig::mercator();
    let vertices = "~id,~label,name:String(single),tags:String[],a\\:b:Int\nv,cook;baker,Noor,pies;fish\\;chips,1\nw,cook,Sem,soup,\nw,waiter,Sem,tea;soup,2\nw,,,,3\n";
    assert!(load(&rig, vertices).unwrap().contains("1 vertex stands in several rows"));
    load(&rig, "~id,~from,~to,since:Date\ne,v,w,2019-03-01T10:00\n").unwrap();
    assert_eq!(rig.query("g.V(v, w).values(tags)"), json!([["pies", "fish;chips"], ["soup", "tea"]]));
    for (query, keys) in [
        ("hasLabel(cook)", "v w"),
        ("hasLabel(baker, nobody)", "v"),
        ("hasLabel(neq(baker))", "w"),
        ("has(waiter, tags, tea).has('a:b', 3)", "w"),
        ("outE(edge).has(since, lt(datetime('2020-01-01')))", "v"),
    ] {
        assert_eq!(rig.keys(query), keys, "{query}");
    }
    assert_eq!(rig.query("g.mergeV([(T.label): baker]).label()"), json!(["cook::baker"]));
    rig.ok("HSET rails type Shop::cook");
    assert_eq!(rig.keys("hasLabel(cook)"), "v w");
    assert!(load(&rig, "~id,n:Int(single)\nx,1\nx,2\n").unwrap_err().contains("line 3: line 2 has the key 'x' too"));
}

#[test]
fn the_id_spaces_of_neo4j_keep_equal_ids_apart() {
    let mut rig = Rig::mercator();
    let cooks = "cookId:ID(Cook),born:int,scores:long[],old:IGNORE,:LABEL\n1,1980,3;4,x,Cook;Baker\n";
    assert!(load(&rig, cooks).unwrap().contains("Left out a cell under :IGNORE, 1 time."));
    load(&rig, ":ID(Dish){label:Food},at:datetime,takes:duration\n1,2020-01-01T10:00:00+01:00[Europe/Paris],PT2H\n")
        .unwrap();
    load_with(&rig, "--label MAKES", ":START_ID(Cook),:END_ID(Dish)\n1,1\n").unwrap();
    assert_eq!(
        rig.query(
            "g.V().has(Baker, scores, 4).has(cookId, 1).out(MAKES).hasLabel(Food).union(id(), values(at, takes))"
        ),
        json!(["Dish:1", "2020-01-01T10:00:00+01:00", "PT2H"])
    );
}

#[test]
fn one_graph_comes_out_of_every_tools_file() {
    let mut rig = Rig::mercator();
    let apoc_json = r#"{"type":"node","id":"a","labels":["P"],"properties":{"name":"Oven","n":3}}
        {"type":"node","id":"b","labels":["P"],"properties":{"name":"Tray"}}
        {"id":"0","type":"relationship","label":"heats","properties":{"weight":2.5},"start":{"id":"a","labels":["P"]},"end":{"id":"b"}}"#;
    let apoc_csv = "_id:id,_labels:label,name,n:long,_start:id,_end:id,_type:label,weight,name\na,:P:Q,Oven,3,,,,,\nb,:P,Tray,,,,,,\n,,,,a,b,heats,2.5,x\n";
    let d3 = r#"{"links": [{"source": 1, "target": 0, "label": "heats", "weight": 2.5}],
        "nodes": [{"name": "Tray", "source": "x", "target": "y"}, {"name": "Oven", "n": 3}]}"#;
    let cytoscape_csv =
        ["SUID,name,n\n7,Oven,3\n8,Tray,\n", "SUID,interaction,name,weight\n9,heats,Oven (heats) Tray,2.5\n"];
    let apoc_xml = r#"<graphml><graph><node id="a" labels=":P"><data key="labels">:P</data><data key="name">Oven</data><data key="n">3</data></node>
        <node id="b"><data key="name">Tray</data></node>
        <edge source="a" target="b" label="heats"><data key="label">heats</data><data key="weight">2.5</data></edge></graph></graphml>"#;
    let yed = r#"<graphml xmlns:y="y"><key for="node" id="g" yfiles.type="nodegraphics"/><key id="n" attr.name="n" attr.type="int"/>
        <key for="edge" id="w" attr.name="weight" attr.type="double"><default>2.5</default></key><graph>
        <node id="a"><data key="n">3</data><data key="g"><y:GroupNode><y:NodeLabel>Oven<y:LabelModel/></y:NodeLabel></y:GroupNode></data>
          <port name="door"><data key="n">4</data></port>
          <graph><data key="n">5</data><node id="b"><data key="n"/><data key="g"><y:NodeLabel> Tray </y:NodeLabel></data></node></graph></node>
        <edge source="a" target="b"><data key="e"><y:Arc><y:EdgeLabel>heats</y:EdgeLabel></y:Arc></data></edge></graph></graphml>"#;
    let gexf = r#"<gexf xmlns:viz="v"><graph><attributes class="node"><attribute id="0" title="name" type="string"><default>Tray</default></attribute>
        <attribute id="1" title="n" type="integer"/></attributes><nodes><node id="a"><attvalues><attvalue for="0" value="Oven"/><attvalue for="1" value="3"/>
        </attvalues><viz:size value="1"/></node><node id="b"/></nodes><edges><edge id="0" source="a" target="b" label="heats" weight="2.5"/></edges></graph></gexf>"#;
    let xgmml = r#"<graph><att name="title" value="x"/><node id="a"><att name="name" value="Oven" type="string"/><att name="n" value="3" type="integer"/></node>
        <node id="b"><att name="name" value="Tray" type="string"/></node>
        <edge source="a" target="b"><att name="interaction" value="heats"/><att name="weight" value="2.5" type="real"/></edge></graph>"#;
    let cytoscape = r#"{"format_version": "1.0", "data": {"name": "x"}, "elements": {"nodes": [{"data": {"id": "a", "name": "Oven", "n": 3}, "position": {"x": 1}},
        {"data": {"id": "b", "name": "Tray"}}], "edges": [{"data": {"id": "7", "source": "a", "target": "b", "interaction": "heats", "weight": 2.5}}]}}"#;
    let gephi_json = r#"{"options": {}, "nodes": [{"key": "a", "attributes": {"name": "Oven", "n": 3}}, {"key": "b", "attributes": {"name": "Tray"}}],
        "edges": [{"source": "a", "target": "b", "attributes": {"label": "heats", "weight": 2.5}}]}"#;
    let gephi_csv =
        ["Id,Label,Name,N\na,,Oven,3\nb,,Tray,\n", "Source;Target;Type;Label;Weight\na;b;Undirected;heats;2,5\n"];
    for files in [
        &[apoc_json][..],
        &[apoc_csv],
        &[apoc_xml],
        &[yed],
        &[gexf],
        &[xgmml],
        &[cytoscape],
        &[gephi_json],
        &gephi_csv,
        &[d3],
        &cytoscape_csv,
    ] {
        rig.ok("FLUSHALL");
        files.iter().for_each(|file| _ = load(&rig, file).unwrap());
        let digest = rig.digest();
        let found = rig.query("g.V().has(name, Oven).has(n, 3).outE(heats).has(weight, gt(2)).inV().values(name)");
        assert_eq!(
            [found, rig.query("g.V().count()"), rig.query("g.E().count()")],
            [json!(["Tray"]), json!([2]), json!([1])],
            "{files:?}"
        );
        files.iter().for_each(|file| _ = load(&rig, file).unwrap());
        assert_eq!(rig.digest(), digest, "{files:?}");
    }
    rig.ok("FLUSHALL");
    let summary = load(&rig, yed).unwrap();
    assert!(
        summary.contains("Left out a port") && summary.contains("Left out data of a graph inside a node"),
        "{summary}"
    );
    assert_eq!(rig.ok("HGETALL b"), json!({"name": "Tray", "parent": "a"}));

    std::fs::write(rig.server.dir.path().join("net.sif"), "big oven\theats\tx\ty\nz\n").unwrap();
    assert!(run(&rig, "load net.sif").unwrap().contains("4 new vertices, 2 new edges"));
}

#[test]
fn the_extended_types_of_graphson_and_mongodb_become_dates_numbers_and_text() {
    let mut rig = Rig::mercator();
    let wrapped = |name: &str, text: &str| json!([{"id": 0, "value": {"@type": name, "@value": text}}]);
    let properties = json!({"a": wrapped("gx:LocalDate", "9999-12-31"), "b": wrapped("gx:Duration", "PT1M"),
        "c": wrapped("gx:ZonedDateTime", "2007-12-03T10:15:30+01:00[GMT+01:00]")});
    load(&rig, json!({"id": "v", "label": "l", "properties": properties}).to_string()).unwrap();
    assert_eq!(
        rig.query("g.V(v).has(a, typeOf(GType.DATETIME)).values(a, b, c)"),
        json!(["9999-12-31T00:00:00Z", "PT1M", "2007-12-03T10:15:30+01:00"])
    );

    let document = r#"{"_id": {"$oid": "0a0b"}, "at": {"$date": {"$numberLong": "-1000"}}, "sum": {"$numberDecimal": "9.50"}, "of": [{"$oid": "0c"}]}"#;
    for options in ["", "--key _id"] {
        assert!(load_with(&rig, options, document).unwrap().contains("The first is 0a0b"));
        assert_eq!(
            rig.ok("HGETALL 0a0b"),
            json!({"_id": "0a0b", "at": "1969-12-31T23:59:59Z", "sum": "9.50", "of": "[\"0c\"]"})
        );
    }
}

#[test]
fn a_column_is_read_as_what_most_of_its_cells_are() {
    let mut rig = Rig::mercator();
    let table = "id,title,on,due,sum\n1,\"2,046\",\"May 4, 2020\",01/02/2024,\"$1,200\"\n2,Alphaville,9 Feb 2021,25/12/2023,($3.50)\n3,Metropolis,n/a,,free\n";
    let summary = load_with(&rig, "--key id", table).unwrap();
    assert!(
        summary.contains("'due' holds dates with the day first")
            && summary.contains("without their $. 1 other cell stays"),
        "{summary}"
    );
    assert_eq!(
        rig.ok("HGETALL 1"),
        json!({"id": "1", "title": "2,046", "on": "2020-05-04", "due": "2024-02-01", "sum": "1200"})
    );
    assert_eq!([rig.keys("on > UNIX('2021-01-01')"), rig.keys("has(sum, lt(0))")], ["2", "2"]);
    load_with(&rig, "--key id --text SUM --dates text", table).unwrap();
    assert_eq!(rig.ok("HMGET 1 on sum"), json!(["May 4, 2020", "$1,200"]));
    load_with(&rig, "--key id --dates mdy", "id,due\n1,01/02/2024\n").unwrap();
    assert_eq!(rig.ok("HGET 1 due"), "2024-01-02");
    assert!(
        load_with(&rig, "--key id", "id,due\n1,3. März 2024\n")
            .unwrap()
            .contains("cannot be read, such as '3. März 2024' on line 2")
    );
}

#[test]
fn a_key_is_several_columns_or_the_number_of_the_row() {
    let mut rig = Rig::mercator();
    for content in [
        "Seats, by hall\n\nhall;seat;price\n1;7;2,5\n1;9;3\n",
        r#"[{"hall": 1, "seat": 7, "price": 2.5}, {"hall": 1, "seat": 9, "price": 3}]"#,
    ] {
        rig.ok("FLUSHALL");
        load_with(&rig, "--key hall --key seat --prefix s:", content).unwrap();
        load_with(&rig, "input --number-rows --prefix n:", content).unwrap();
        assert_eq!(rig.keys("price < 3"), "n:1 n:3 s:1:7");
    }
    assert!(load_with(&rig, "--key hall --key row", "hall,seat\n1,2\n").unwrap_err().contains("the column 'row'"));
    assert!(load_with(&rig, "--number-rows", "1,2\n3,4\n").unwrap_err().contains("not a header"));
}

#[test]
fn nothing_is_dropped_or_replaced_without_a_word() {
    let mut rig = Rig::mercator();
    for (options, content, words, query) in [
        ("--number-rows", "Kind,Sum\nout,-12.50,\nout,-2.50,\n", "2 new hashes", "sum = -12.5"),
        ("--number-rows", "Account;12;\n;;\nDay;Text;Sum\n1;x;2\n2;y;3\n", "taken to be line 3", "sum = 3"),
        ("--key id", "id,\"Unit\nprice\"\n1,5\n", "with id, unit price", "`unit price` = 5"),
        ("--key name", ",name\n2001,a\n", "first column are left out", "name = a"),
        ("--key id", "id,v\n1,$5.00\n2,$6\n3,Free\n4,Free\n5,Free\n", "do not compare as numbers", "v = '$6'"),
        ("--key id", "id,v\n1,25-12-23\n", "If they are dates", "v = 25-12-23"),
        ("--key id --dates dmy", "id,v\n1,25-12-23\n", "day first", "v = 2023-12-25"),
        ("", "Id,Label,Source\n1,a,web\n", "1 new vertex", "source = web"),
        ("", "~id,n:Int\na,\"1,200\"\n", "stored plainly", "n = 1200"),
        ("", "from,to\na,b\na,b\n", "1 edge equals an earlier one", "out()"),
        ("", r#"{"links": ["x"], "iri": "a"}"#, "1 new vertex", "links = x"),
        ("", r#"{"nodes": [{"id": "a", "size": 1, "attributes": {"size": 2}}]}"#, "stored as 'size_2'", "size_2 = 2"),
        ("", r#"{"id": 1, "label": "l", "inE": {"p": [{"id": "e", "outV": 2}]}}"#, "1 new edge", "out(p)"),
        (
            "",
            r#"{"_id": {"a": 1, "b": {"$binary": {"base64": "AAAAAAAAAAAAAAAAAAAAAQ==", "subType": "04"}}}}"#,
            "1:0000",
            "*",
        ),
    ] {
        rig.ok("FLUSHALL");
        let summary = load_with(&rig, options, content).unwrap();
        assert!(summary.contains(words), "{summary}");
        assert_eq!(rig.query(query).as_array().unwrap().len(), 1, "{content}");
    }
    std::fs::write(rig.server.dir.path().join("later"), "id,v\n1,b\n2,c\n").unwrap();
    assert!(
        load_with(&rig, "later --key id", "id,v\n1,a\n")
            .unwrap()
            .contains("1 record is for a key or an edge of an earlier file")
    );
}
