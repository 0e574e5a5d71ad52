//! Lists the explorer's files for `src/routes/explorer/assets.rs` to embed. They are served as they are written.

use std::error::Error;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs};

use walkdir::WalkDir;

const FOLDER: &str = "../ui/public";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={FOLDER}");
    let mut list = String::new();
    for entry in WalkDir::new(FOLDER).sort_by_file_name() {
        let file = entry?.into_path();
        if file.is_dir() {
            continue;
        }
        let name = file.strip_prefix(FOLDER)?.to_string_lossy().replace('\\', "/");
        let mut hasher = DefaultHasher::new();
        fs::read(&file)?.hash(&mut hasher);
        let tag = format!("\"{:016x}\"", hasher.finish());
        let bytes = format!("include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/{FOLDER}/\", {name:?}))");
        writeln!(list, "Asset {{ name: {name:?}, tag: {tag:?}, bytes: {bytes} }},")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("assets.rs"), format!("&[{list}]"))?)
}
