//! The transcripts in the README and the manual are true. Each page starts on an empty server.

use std::path::Path;

use rx_tests::Rig;
use serde_json::Value as Json;

#[test]
fn every_transcript_gives_the_replies_that_it_shows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut commands = 0;
    for page in root
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "md")
        .chain([root.join("README.md")])
    {
        let (text, mut rig) = (std::fs::read_to_string(&page).unwrap(), Rig::mercator());
        for block in text.split("```redis\n").skip(1) {
            let lines: Vec<&str> = block.lines().take_while(|line| *line != "```").collect();
            for pair in lines.chunks(2) {
                let expected = pair[1]
                    .strip_prefix("(error) ")
                    .map_or_else(|| Ok(serde_json::from_str::<Json>(pair[1]).unwrap()), |error| Err(error.to_owned()));
                assert_eq!(rig.run(pair[0].strip_prefix("> ").unwrap()), expected, "{}: {}", page.display(), pair[0]);
                commands += 1;
            }
        }
    }
    assert!(commands > 30, "{commands}");
}
