//! Regressions as instances of SWE-bench.

use parking_lot::Mutex;

use super::{Service, ServiceError, dump::Dump, export, numbers::FixOrder};
use crate::{
    dataset::{JsonLinesWriter, SortedFileWriter},
    export::{StatementKind, swe_bench},
    model::Control,
};

/// The matches as instances. A regression that cannot be one is left out, with a note that says why.
pub fn dump(
    service: &Service,
    query: &str,
    statement: StatementKind,
    jobs: usize,
    control: &Control,
) -> Result<Dump, ServiceError> {
    let cache = &service.settings().cache;
    let rows = Mutex::new(SortedFileWriter::new(cache));
    let outcome = export::convert_each(service, &export::matches(service, query)?, jobs, control, |replay| {
        let place = FixOrder::of(&replay.record);
        let instance = swe_bench::instance(&export::task(service, replay, statement, control)?)?;
        rows.lock().push(place, &instance)?;
        Ok(String::new())
    })?;
    let mut instances = JsonLinesWriter::new(cache);
    rows.into_inner().finish()?.values().try_for_each(|instance| instances.push_json(&instance?))?;
    Ok(Dump { left_out: outcome.left_out.len(), ..Dump::of_lines(instances)? })
}
