//! `precision`: are the mined regressions real, and are ordinary bugs left alone?

use std::{collections::BTreeMap, path::PathBuf};

use clap::Args;
use regminer::{
    git::Repo,
    mine::{Mining, Options},
    model::{Control, Funnel, RegressionId},
    store::Store,
};
use serde::Serialize;
use serde_json::json;

use crate::{
    Context,
    finds::Finds,
    generate::{self, Bug},
    judge::{Judge, Ruling},
    support::{self, Result},
};

/// Whether plain Maven or Gradle confirms our regressions, and whether ordinary bugs are reported
#[derive(Args)]
pub struct Precision {
    /// A data folder to pick from; may be repeated [default: no picks]
    #[arg(long, value_name = "DIR")]
    data: Vec<PathBuf>,
    /// How many regressions the build tool rechecks
    #[arg(long, value_name = "N", default_value_t = 30)]
    picks: usize,
    /// How many histories with an ordinary bug are generated and mined
    #[arg(long, value_name = "N", default_value_t = 50)]
    histories: u64,
}

#[derive(Serialize)]
struct Pick {
    project: String,
    id: RegressionId,
    #[serde(flatten)]
    ruling: Ruling,
}

#[derive(Serialize)]
struct Ordinary {
    seed: u64,
    funnel: Funnel,
}

impl Precision {
    pub fn run(self, context: &Context) -> Result<()> {
        let (picks, histories) = (self.pick(context)?, self.mine_ordinary_bugs(context)?);
        let line = |name: &str, picks: Vec<&Pick>| {
            let count = |wanted: fn(&Ruling) -> bool| picks.iter().filter(|it| wanted(&it.ruling)).count().to_string();
            [
                name.to_owned(),
                count(|ruling| *ruling == Ruling::Confirmed),
                count(|ruling| matches!(ruling, Ruling::Disproved(_))),
                count(|ruling| matches!(ruling, Ruling::Undecided(_))),
            ]
        };
        let mut by_project = BTreeMap::<_, Vec<_>>::new();
        picks.iter().for_each(|pick| by_project.entry(&pick.project).or_default().push(pick));
        let lines = by_project.into_iter().map(|(project, picks)| line(project, picks));
        let all = line("All", picks.iter().collect());
        support::print_table(["Picks", "confirmed", "disproved", "could not be run"], lines.chain([all]));

        let count = |wanted: fn(&Funnel) -> bool| histories.iter().filter(|it| wanted(&it.funnel)).count();
        let (seen, reported) = (count(|funnel| funnel.real_fixes > 0), count(|funnel| funnel.regressions > 0));
        let total = histories.len();
        println!("Of {total} histories with an ordinary bug, {seen} gave a real fix and {reported} a regression.");
        context.save("precision", &json!({ "picks": picks, "ordinary_bugs": histories }))
    }

    /// The projects take turns, so that a large one does not crowd out the others.
    fn pick(&self, context: &Context) -> Result<Vec<Pick>> {
        let (finds, mut turns) = (Finds::open(&self.data)?, BTreeMap::<_, usize>::new());
        let mut order = Vec::new();
        for find in context.sample(finds.regressions.iter().collect(), usize::MAX) {
            order.push((*turns.entry(&find.record().project).and_modify(|turn| *turn += 1).or_default(), find));
        }
        order.sort_by_key(|(turn, _)| *turn);

        let (mut judge, mut picks, mut decided) = (Judge::new(context)?, Vec::new(), 0);
        for (_, find) in order {
            if decided == self.picks {
                break;
            }
            let (record, ruling) = (find.record(), judge.regression(&find.replay()?)?);
            eprintln!("{} {} is {ruling}", record.project, record.id);
            decided += usize::from(!matches!(ruling, Ruling::Undecided(_)));
            picks.push(Pick { project: record.project.clone(), id: record.id, ruling });
        }
        Ok(picks)
    }

    fn mine_ordinary_bugs(&self, context: &Context) -> Result<Vec<Ordinary>> {
        let (engine, mut random) = (support::engine(&context.cache)?, fastrand::Rng::with_seed(context.seed));
        let mine = |number| {
            let (dir, seed) = (tempfile::tempdir()?, random.u64(..));
            let (clone, store) = (dir.path().join("generated"), Store::open(dir.path().join("data"))?);
            generate::history(&clone, seed, &[Bug::Ordinary], random.usize(5..60))?;
            let mining = Mining::new(Repo::open(&clone)?, Options { jobs: 1, ..Options::default() })?;
            let funnel = mining.run(&engine, &store, &Control::silent())?.funnel;
            eprintln!("History {number}: {} commits, {} regressions", funnel.commits, funnel.regressions);
            Ok(Ordinary { seed, funnel })
        };
        (1..=self.histories).map(mine).collect()
    }
}
