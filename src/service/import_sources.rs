//! What an import can be given: a file, a published dataset, or another server.

use std::{
    collections::HashMap,
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
};

use crate::{
    dataset::{
        DatasetError,
        publication::{CATALOGUE, Host, INDEX, Index},
    },
    model::{Control, Digest, Record, RegressionId, Status},
    store::{Origin, PackagePlace},
};

/// The endings by which a URL names one file, and not a folder.
const FILE_ENDINGS: [&str; 7] = ["jsonl", "csv", "tsv", "txt", "parquet", "zst", "tar"];

/// One file to import.
pub(super) struct ImportSource {
    pub input: BufReader<File>,
    /// Its path or URL.
    pub name: PathBuf,
    /// Where the packages of its entries are.
    pub packages: Option<PackageSource>,
    /// That of `dataset.json`, if it is a dataset's catalogue.
    pub digest: Option<Digest>,
}

pub(super) struct PackageSource {
    location: String,
    /// None for a server.
    places: Option<HashMap<RegressionId, PackagePlace>>,
}

impl PackageSource {
    pub fn origin_of(&self, record: &Record) -> Option<Origin> {
        let place = match &self.places {
            Some(places) => Some(places.get(&record.id)?.clone()),
            // Asked for any other package, a server would have to build it.
            None if matches!(record.status, Status::Verified | Status::Packaged) => None,
            None => return None,
        };
        Some(Origin { location: self.location.clone(), place })
    }
}

impl ImportSource {
    pub fn file(path: &Path) -> Result<Self, DatasetError> {
        let file = File::open(path).map_err(|source| DatasetError::Read { path: path.to_owned(), source })?;
        Ok(Self::of(file, path.to_owned()))
    }

    /// A file, a folder or a URL. Only what the operator has typed may be passed here.
    pub fn named(name: &Path, cache: &Path, control: &Control) -> Result<Self, DatasetError> {
        let Some(url) = name.to_str().and_then(Host::url) else {
            let dir = if name.ends_with(INDEX) && name.is_file() { name.with_file_name(".") } else { name.to_owned() };
            if !dir.is_dir() {
                let mistake = |cause: &str| Err(DatasetError::File { path: name.to_owned(), cause: cause.into() });
                return mistake_in(name).map_or_else(|| Self::file(name), mistake);
            }
            let host = Host::new(&dir.canonicalize().unwrap_or(dir).to_string_lossy(), cache)?;
            let cause =
                "is a folder without a dataset.json from `regminer publish`; name its files, as in FOLDER/*.tar.zst";
            return Self::published(&host, control)?
                .ok_or(DatasetError::File { path: name.to_owned(), cause: cause.into() });
        };
        let host = Host::new(url.as_str(), cache)?;
        let parent = || Host::new(url.join(".").as_ref().unwrap_or(&url).as_str(), cache);
        let last = url.path().rsplit('/').next().unwrap_or_default();
        if last.rsplit_once('.').is_some_and(|(_, ending)| FILE_ENDINGS.contains(&ending)) {
            let host = parent()?;
            return Ok(Self::of(host.copy(last, None, control)?.0, host.name_of(last)));
        }
        let host = if last == INDEX { parent()? } else { host };
        match Self::published(&host, control)? {
            Some(source) => Ok(source),
            None => Self::served(&host, control),
        }
    }

    fn of(file: File, name: PathBuf) -> Self {
        Self { input: BufReader::new(file), name, packages: None, digest: None }
    }

    /// None if the host has no dataset.
    fn published(host: &Host, control: &Control) -> Result<Option<Self>, DatasetError> {
        let Some((index, digest)) = Index::read(host, control)? else { return Ok(None) };
        let packages = PackageSource { location: host.location(), places: Some(index.places(host, control)?) };
        let (file, _) = host.copy(CATALOGUE, Some(index.catalogue), control)?;
        Ok(Some(Self { packages: Some(packages), digest: Some(digest), ..Self::of(file, host.name_of(CATALOGUE)) }))
    }

    fn served(host: &Host, control: &Control) -> Result<Self, DatasetError> {
        const DUMP: &str = "api/v1/dump?format=jsonl&q=withdrawn:any";
        let (file, _) = host.copy(DUMP, None, control).map_err(|error| match error {
            DatasetError::Absent(_) => {
                host.fault("", "has no dataset.json, and is not a regminer server; check the URL")
            }
            error => error,
        })?;
        let packages = PackageSource { location: host.location(), places: None };
        Ok(Self { packages: Some(packages), ..Self::of(file, host.name_of(DUMP)) })
    }
}

/// What was probably meant by a name that is neither a URL nor a folder, if it is no file to import.
fn mistake_in(name: &Path) -> Option<&'static str> {
    let is_address = |text: &str| {
        let start = text.split_once('/').map(|(start, _)| start);
        let has_port = start.unwrap_or(text).rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        has_port || start.is_some_and(|start| start.trim_matches('.').contains('.') && !Path::new(start).exists())
    };
    if name.is_file() {
        let is_pack = name.extension().is_some_and(|ending| ending == "pack")
            && name.file_name().is_some_and(|it| it.to_string_lossy().starts_with("contents-"));
        is_pack.then_some("is only a part of a published dataset; import the folder that has its dataset.json")
    } else {
        (!name.exists() && name.to_str().is_some_and(is_address))
            .then_some("does not exist; an address must start with http:// or https://")
    }
}
