//! Downloads a regression's package from the dataset or the server that it was imported from.

use std::io::BufReader;

use super::{
    Service, ServiceError, catalogues::check_repository, error::DownloadError, locks, merge::IncomingPackage,
    regressions,
};
use crate::{
    dataset::publication::{Host, read_shared},
    model::{Control, ErrorKind, Mark, RegressionId},
    package::{self, Contents, Spool},
    store::{Origin, PackagePlace},
};

/// Gives the regression its package, if it has none and an import has said where that is.
pub(super) fn download(service: &Service, id: RegressionId, control: &Control) -> Result<(), ServiceError> {
    if regressions::get(service, id)?.origin.is_none() {
        return Ok(());
    }
    let _lock = locks::acquire(service, id, control)?;
    let stored = regressions::get(service, id)?;
    let Some(origin) = stored.origin.filter(|_| stored.bundle.is_none()) else { return Ok(()) };
    let id = stored.record.id;
    control.note(format!("Getting the package of {id} from {}; this is done once.", origin.location));
    let package = read_package(service, id, &origin, control).map_err(|error| match error.kind() {
        ErrorKind::Cancelled => error,
        kind => DownloadError { id, cause: error.to_string(), kind }.into(),
    })?;
    let store = service.store()?;
    store.blobs().barrier()?;
    store.update_regression(id, |stored| package.merge_into(stored))?;
    Ok(())
}

/// As [`download`], but a failure is only noted if the regression can be built from its project instead.
pub(super) fn try_download(service: &Service, id: RegressionId, control: &Control) -> Result<(), ServiceError> {
    match download(service, id, control) {
        Err(ServiceError::Download(DownloadError { id, cause, .. }))
            if !regressions::get(service, id)?.record.marks.contains(&Mark::ModelWrittenTest) =>
        {
            control.note(format!("Its package cannot be used: {cause}."));
            Ok(())
        }
        other => other,
    }
}

fn read_package(
    service: &Service,
    id: RegressionId,
    origin: &Origin,
    control: &Control,
) -> Result<IncomingPackage, ServiceError> {
    let store = service.store()?;
    let cache = &service.settings().cache;
    let host = Host::new(&origin.location, cache)?;
    let name = origin.place.as_ref().map_or(format!("api/v1/regressions/{id}/package"), |place| place.file.clone());
    let path = host.name_of(&name);
    let mut spool = Spool::new(cache)?;
    let (package, contents): (_, &dyn Contents) = match &origin.place {
        Some(place @ PackagePlace { frame: Some(frame), .. }) => {
            let manifest = read_shared::<ServiceError>(&host, place, *frame, store.blobs(), control)?;
            (package::of_manifest(manifest, store.blobs(), &path)?, store.blobs())
        }
        place => {
            let (file, _) = host.copy(&name, place.as_ref().map(|place| place.sha256), control)?;
            (package::unpack_from(BufReader::new(file), &path, &mut spool, control)?, &spool)
        }
    };
    if package.record.id != id {
        return Err(host.fault(&name, format!("holds {}; import the dataset again", package.record.id)).into());
    }
    check_repository(id, package.record.repository.as_deref(), &path)?;
    IncomingPackage::store_contents(&store, package, contents, control)
}
