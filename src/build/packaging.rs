//! What follows compilation where tests run on the module path or on packed jars.

use std::{
    io::{self, Write},
    sync::Arc,
};

use crate::{
    git::{self, File, Tree},
    jvm::{Compiler, Jars, JavacError},
    model::{Control, Digest, FileMode, Recipe},
};

pub(super) const MANIFEST: &str = "META-INF/MANIFEST.MF";

/// Adds to a compiled project the libraries and descriptors of its module path, and fills its archives.
pub fn package(
    recipe: &Recipe,
    layout: &mut Tree,
    compiler: &mut Compiler,
    jars: &Jars,
    control: &Control,
) -> Result<(), JavacError> {
    for (jar, place) in recipe.module_libraries() {
        let path = jars.path(jar);
        layout.insert(place, File::new(jar.sha256.into(), FileMode::Plain, Arc::new(move || std::fs::read(&path))));
    }
    for (module, args) in recipe.descriptor_commands() {
        let path = git::join(&module.output, "module-info.class");
        let class = compiler.run_javac(recipe.jdk, &args, layout, &path, control)?;
        layout.insert(path, class);
    }
    for archive in &recipe.launch.paths.archives {
        let Some(template) = layout.get(&archive.path).cloned() else { continue };
        let files = archive.outputs.iter().flat_map(|output| {
            layout.under(output).filter_map(move |(path, file)| Some((git::relative(output, path)?, file.clone())))
        });
        let files: Tree = files.filter(|(path, _)| *path != MANIFEST).collect();
        // It is packed only if it is written to a work folder.
        let id = Digest::of_json(&(template.id, files.digest())).into();
        let packed = File::new(id, FileMode::Plain, Arc::new(move || repack(&template.read()?, |_| true, &files)));
        layout.insert(&*archive.path, packed);
    }
    Ok(())
}

/// A jar with those entries of another that are `kept`, and with `files`, which replace entries of their names.
pub(super) fn repack(jar: &[u8], kept: impl Fn(&str) -> bool, files: &Tree) -> io::Result<Vec<u8>> {
    let options = zip::write::SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored);
    let mut old = zip::ZipArchive::new(io::Cursor::new(jar))?;
    let mut new = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    for index in 0..old.len() {
        let entry = old.by_index_raw(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        if kept(&name) && !files.contains(&name) {
            new.raw_copy_file(entry)?;
        }
    }
    for (path, file) in files.iter() {
        new.start_file(&**path, options)?;
        new.write_all(&file.read()?)?;
    }
    Ok(new.finish()?.into_inner())
}
