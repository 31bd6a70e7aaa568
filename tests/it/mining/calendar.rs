//! Tests that have expired since their fix, or will.

use std::path::Path;

use regminer::{
    model::{Control, Framework, Record},
    toolchain::Toolchains,
};

use super::Outcome;
use crate::support::{Archive, Elsewhere, Project, Run, User, cache};

/// Self-signed, and valid in 2015 alone.
const CERTIFICATE: &str = "\
    MIIBMzCB26ADAgECAghIFd95OirIVTAKBggqhkjOPQQDAjAPMQ0wCwYDVQQDEwRkZW1vMB4XDTE1MDEwMTAwMDAwMFoXDTE1MTIz\
    MTAwMDAwMFowDzENMAsGA1UEAxMEZGVtbzBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABDr53q7pstXdJkn96jDH6zDIvmAYHho2\
    wRSzkuBXZAyzK3reKmqXToaGI2bED1sqptmVpP5mMP5iicWdGbIhyk6jITAfMB0GA1UdDgQWBBQoF8bvDfSCCjPyR6X2AHam7SWi\
    MzAKBggqhkjOPQQDAgNHADBEAiAWds6rd47PMdW+obDithLViMLsp8So2KPBEI2KpXm66gIgCaQ8t3AIT7KHm+PafGpqjkqyVt7x\
    JpVTSVXL0ukLBc4=";

/// Each line but the last holds only in June 2015, on a clock that runs.
const IN_2015: &str = r#"
        java.util.function.LongSupplier millis = System::currentTimeMillis;
        assertEquals(45, millis.getAsLong() / 31_557_600_000L);
        assertEquals(115, new java.util.Date().getYear());
        assertEquals(2015, java.util.Calendar.getInstance().get(java.util.Calendar.YEAR));
        assertEquals("2015-06-03", java.time.LocalDate.now().toString());
        assertEquals("2015", java.time.Instant.now().toString().substring(0, 4));
        java.io.InputStream der = new java.io.ByteArrayInputStream(java.util.Base64.getMimeDecoder().decode("DER"));
        ((java.security.cert.X509Certificate) java.security.cert.CertificateFactory.getInstance("X.509")
            .generateCertificate(der)).checkValidity();
        long deadline = System.currentTimeMillis() + 5;
        int parks = 0;
        for (; System.currentTimeMillis() < deadline; parks++) java.util.concurrent.locks.LockSupport.parkUntil(deadline);
        assertTrue("a deadline on this clock is waited for", parks < 20);
        assertEquals(6, Calc.twice(3));"#;

#[test]
fn a_test_that_has_expired_or_will_runs_at_the_date_of_its_fix_and_no_other_does() {
    let mut project = Project::maven(Framework::Junit4);
    let code =
        "static int twice(int n) { return n * 2; } static int one() { return 1; } static int two() { return 2; }";
    project.class("Calc", code).date("2015-06-01").commit("Add");
    project.edit("Calc", "n * 2", "n * n").edit("Calc", "return 1", "return -1").edit("Calc", "return 2", "return -2");
    let ric = project.date("2015-06-02").commit("Break");
    let expired = IN_2015.replace("DER", CERTIFICATE);
    project.edit("Calc", "n * n", "n + n").test("ExpiredTest", &[("doubles", &expired)]);
    let expired = project.date("2015-06-03").commit("Fix twice");
    let expiring = "assertTrue(java.time.Year.now().getValue() < 2150); assertEquals(1, Calc.one());";
    project.edit("Calc", "-1", "1").test("ExpiringTest", &[("isOne", expiring)]);
    let expiring = project.date("2015-06-04").commit("Fix one");
    let timeless = "assertTrue(new java.util.Date().getTime() > 0); assertEquals(2, Calc.two());";
    let timeless = project.edit("Calc", "-2", "2").test("TimelessTest", &[("isTwo", timeless)]).commit("Fix two");

    let outcome = Outcome::of(project, &[]);
    let file = outcome.regminer.path("bug.tar.zst");
    let date_in_package = |record: &Record| {
        assert_eq!(record.ric, ric);
        outcome.regminer.json(&["pack", &record.id.to_string(), "-o", &file]);
        Archive::open(&file).manifest["environments"]["wc"]["conditions"]["date"].as_str().map(str::to_owned)
    };
    assert_eq!(date_in_package(outcome.fixed_by(timeless)), None);
    assert_eq!(date_in_package(outcome.fixed_by(expiring)).unwrap(), "2015-06-04T12:00:00Z");
    assert_eq!(date_in_package(outcome.fixed_by(expired)).unwrap(), "2015-06-03T12:00:00Z");

    let elsewhere = Elsewhere::unpack(Path::new(&file));
    let run = |major, version| {
        let jdk = Toolchains::new(&cache()).jdk(major, &Control::silent()).unwrap().home;
        Run::of(&mut elsewhere.command(User::Ordinary, &jdk, &[version]))
    };
    let failed = run(8, "ric").exits(1);
    assert!(failed.stdout.contains("expected:<6> but was:<9>"), "{failed:?}");
    run(17, "rfc").exits(0);
}
