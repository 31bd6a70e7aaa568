//! Small concurrent programs: some with a race of each kind, and twenty that are correct. The benchmark of races shares
//! this file, and mines them all.

use regminer::model::CommitId;

use super::project::Project;

/// A class and a test of it. One commit makes an edit to the class, and the next undoes that and adds the test.
pub struct Program {
    pub class: &'static str,
    members: &'static str,
    /// The text before the edit, and after it.
    edit: [&'static str; 2],
    test: &'static str,
    /// The kinds of concurrency bug that the edit makes, if it makes a bug.
    pub kinds: &'static [&'static str],
}

const IMPORTS: &str = "import java.util.*;\nimport java.util.concurrent.*;\nimport java.util.concurrent.atomic.*;\n\
    import java.util.concurrent.locks.*;\n";
const HELPERS: &str = "
    interface Task { void run() throws Exception; }
    static Thread spawn(String name, Task task) {
        Thread thread = new Thread(() -> { try { task.run(); } catch (Exception e) { throw new IllegalStateException(e); } }, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
    static void both(Task one, Task two) throws Exception {
        Thread first = spawn(\"one\", one), second = spawn(\"two\", two);
        first.join();
        second.join();
    }";

impl Program {
    /// Adds its three commits to a history, and gives the last two.
    pub fn commit_to(&self, project: &mut Project) -> [CommitId; 2] {
        let Self { class, members, edit: [before, after], test, .. } = self;
        let source =
            |more| format!("{IMPORTS}\npublic class {class} {{\n{members}\n}}\nclass {class}Extra {{{more}\n}}");
        project.main_source(class, &source("")).commit("Add");
        // A reduction has to leave this out.
        project.main_source(class, &source("\nstatic int unused() { return 0; }"));
        let edited = project.edit(class, before, after).commit("Edit");
        let test = format!(
            "{IMPORTS}import static org.junit.Assert.*;\n\npublic class {class}Test {{{HELPERS}\n\
             @org.junit.Test public void works() throws Exception {{\n{class} it = new {class}();\n{test}\n}} }}"
        );
        project.main_source(class, &source(""));
        [edited, project.test_source(&format!("{class}Test"), &test).commit("Fix")]
    }
}

const fn racy(
    class: &'static str,
    members: &'static str,
    edit: [&'static str; 2],
    test: &'static str,
    kinds: &'static [&'static str],
) -> Program {
    Program { class, members, edit, test, kinds }
}

const fn correct(class: &'static str, members: &'static str, edit: [&'static str; 2], test: &'static str) -> Program {
    racy(class, members, edit, test, &[])
}

/// All but the last have a window of a few instructions, so they nearly always pass by themselves.
pub const RACY: [Program; 9] = [
    racy(
        "Counter",
        "int count;\nsynchronized void add() {\nint next = count + 1;\ncount = next;\n}",
        ["synchronized void", "void"],
        "both(it::add, it::add); assertEquals(2, it.count);",
        &["atomicity-violation", "data-race"],
    ),
    racy(
        "Seats",
        "int free = 1;\nsynchronized boolean hasSeat() {\nreturn free > 0;\n}\nsynchronized void take() {\nfree--;\n}\n\
         synchronized void book() {\nif (hasSeat())\ntake();\n}",
        ["synchronized void book", "void book"],
        "both(it::book, it::book); assertEquals(0, it.free);",
        &["atomicity-violation"],
    ),
    racy(
        "Registry",
        "final Map<String, Object> known = new ConcurrentHashMap<>();\nObject get(String key) {\nObject made = new Object();\n\
         Object old = known.putIfAbsent(key, made);\nreturn old == null ? made : old;\n}",
        ["known.putIfAbsent(key, made);", "known.get(key);\nif (old == null)\nknown.put(key, made);"],
        r#"Object[] got = new Object[2]; it.get("warm");
        both(() -> got[0] = it.get("a"), () -> got[1] = it.get("a")); assertTrue(got[0] == got[1]);"#,
        &["atomicity-violation"],
    ),
    racy(
        "Publisher",
        "volatile boolean ready;\nvolatile int value;\nvoid publish() {\nvalue = 7;\nready = true;\n}\n\
         int take() {\nwhile (!ready) Thread.yield();\nreturn value;\n}",
        ["value = 7;\nready = true;", "ready = true;\nvalue = 7;"],
        r#"Thread writer = spawn("writer", it::publish); int got = it.take(); writer.join(); assertEquals(7, got);"#,
        &["order-violation"],
    ),
    racy(
        "Flusher",
        "volatile int flushed;\nThread worker;\nvoid open() {\nworker = new Thread(() -> {\nflushed = 1;\n});\nworker.start();\n}\n\
         int close() throws Exception {\nworker.join();\nreturn flushed;\n}",
        ["worker.join();\n", ""],
        "it.open(); Thread.sleep(20); assertEquals(1, it.close());",
        &["order-violation", "thread-lifecycle"],
    ),
    racy(
        "Mailbox",
        "volatile boolean full;\nvoid await() throws Exception {\nsynchronized (this) { if (!full) wait(); }\n}\n\
         synchronized void put() {\nfull = true;\nnotifyAll();\n}",
        ["synchronized (this) { if (!full) wait(); }", "if (!full)\nsynchronized (this) {\nwait();\n}"],
        r#"Thread reader = spawn("reader", it::await); it.put(); reader.join(2000); assertFalse(reader.isAlive());"#,
        &["missed-signal"],
    ),
    racy(
        "Accounts",
        "final Object a = new Object(), b = new Object();\nint moves;\n\
         void forth() {\nsynchronized (a) {\nsynchronized (b) {\nmoves++;\n}\n}\n}\n\
         void back() {\nsynchronized (a) {\nsynchronized (b) {\nmoves--;\n}\n}\n}",
        ["back() {\nsynchronized (a) {\nsynchronized (b)", "back() {\nsynchronized (b) {\nsynchronized (a)"],
        r#"Thread one = spawn("one", it::forth), two = spawn("two", it::back); one.join(2000); assertFalse(one.isAlive());"#,
        &["deadlock"],
    ),
    racy(
        "Spinner",
        "volatile boolean stopped;\nlong spin() {\nlong turns = 0;\nwhile (!stopped) turns++;\nreturn turns;\n}\n\
         void stop() {\nstopped = true;\n}",
        ["volatile boolean", "boolean"],
        r#"Thread one = spawn("one", it::spin); Thread.sleep(500); it.stop(); one.join(1500); assertFalse(one.isAlive());"#,
        &["data-race"],
    ),
    racy(
        "Embrace",
        "final Object a = new Object(), b = new Object();\nfinal CountDownLatch held = new CountDownLatch(2);\n\
         void forth() throws Exception {\ntake(a, b);\n}\nvoid back() throws Exception {\ntake(b, b);\n}\n\
         void take(Object first, Object second) throws Exception {\nsynchronized (first) {\nheld.countDown();\nheld.await();\n\
         synchronized (second) {\nheld.countDown();\n}\n}\n}",
        ["take(b, b)", "take(b, a)"],
        r#"Thread one = spawn("one", it::forth), two = spawn("two", it::back); one.join(2000); assertFalse(one.isAlive());"#,
        &["deadlock"],
    ),
];

const COUNTS_TO_TWO: &str = "both(it::add, it::add); assertEquals(2, it.get());";

/// Each edit touches synchronisation or shared state, and keeps the program correct. The first eight have tests that
/// allow their threads only so much time.
pub const CORRECT: [Program; 20] = [
    correct(
        "Hurried",
        "volatile int done;\nvoid work() {\ndone = 1;\n}",
        ["done = 1;", "done = 3;\ndone = 2;\ndone = 1;"],
        r#"spawn("worker", it::work); Thread.sleep(120); assertEquals(1, it.done);"#,
    ),
    correct(
        "Latched",
        "final CountDownLatch done = new CountDownLatch(1);\nvoid work() {\ndone.countDown();\n}",
        ["done.countDown();", "synchronized (this) {\ndone.countDown();\n}"],
        r#"spawn("worker", it::work); assertTrue(it.done.await(200, TimeUnit.MILLISECONDS));"#,
    ),
    correct(
        "Promised",
        "volatile int base = 1;\nint work() {\nreturn base + 1;\n}",
        ["int work", "synchronized int work"],
        r#"FutureTask<Integer> task = new FutureTask<>(it::work); spawn("worker", task::run);
        assertEquals(2, (int) task.get(200, TimeUnit.MILLISECONDS));"#,
    ),
    correct(
        "Coarse",
        "final AtomicInteger count = new AtomicInteger();\nvoid add() {\ncount.incrementAndGet();\n}",
        ["void add", "synchronized void add"],
        r#"for (int i = 0; i < 4; i++) spawn("worker", it::add); Thread.sleep(150); assertEquals(4, it.count.get());"#,
    ),
    correct(
        "Joined",
        "int count;\nsynchronized void work() {\ncount += 10;\n}",
        ["count += 10;", "for (int i = 0; i < 10; i++)\ncount++;"],
        r#"Thread worker = spawn("worker", it::work); worker.join(100); assertFalse(worker.isAlive());"#,
    ),
    correct(
        "Polled",
        "final BlockingQueue<String> queue = new LinkedBlockingQueue<>();\nvoid send() throws Exception {\nqueue.put(\"a\");\n}\n\
         String receive() throws Exception {\nreturn queue.poll(300, TimeUnit.MILLISECONDS);\n}",
        ["queue.put(", "queue.offer("],
        r#"spawn("sender", it::send); assertEquals("a", it.receive());"#,
    ),
    correct(
        "Staggered",
        "final List<String> log = new Vector<>();\nvoid note(String text) {\nlog.add(text);\n}",
        ["log.add(text);", "synchronized (log) {\nlog.add(text);\n}"],
        r#"both(() -> it.note("a"), () -> { Thread.sleep(100); it.note("b"); }); assertEquals(Arrays.asList("a", "b"), it.log);"#,
    ),
    correct(
        "Ticking",
        "final AtomicInteger ticks = new AtomicInteger();\nvoid tick() {\nticks.incrementAndGet();\n}",
        ["ticks.incrementAndGet();", "synchronized (this) {\nticks.set(ticks.get() + 1);\n}"],
        r#"Thread clock = spawn("clock", () -> { for (int i = 0; i < 5; i++) { it.tick(); Thread.sleep(5); } });
        Thread.sleep(150); assertEquals(5, it.ticks.get()); clock.join();"#,
    ),
    correct(
        "Blocked",
        "int count;\nsynchronized void add() {\ncount++;\n}\nsynchronized int get() {\nreturn count;\n}",
        ["synchronized void add() {\ncount++;", "void add() {\nsynchronized (this) {\ncount++;\n}"],
        COUNTS_TO_TWO,
    ),
    correct(
        "Swapped",
        "final AtomicInteger count = new AtomicInteger();\nvoid add() {\ncount.incrementAndGet();\n}\nint get() {\nreturn count.get();\n}",
        ["count.incrementAndGet();", "int old;\ndo old = count.get();\nwhile (!count.compareAndSet(old, old + 1));"],
        COUNTS_TO_TWO,
    ),
    correct(
        "Fair",
        "final Lock lock = new ReentrantLock();\nint count;\nvoid add() {\nlock.lock();\ntry {\ncount++;\n} finally {\nlock.unlock();\n}\n}\n\
         int get() {\nreturn count;\n}",
        ["ReentrantLock()", "ReentrantLock(true)"],
        COUNTS_TO_TWO,
    ),
    correct(
        "Permitted",
        "final Semaphore turn = new Semaphore(1);\nint count;\nvoid add() throws Exception {\nturn.acquire();\ncount++;\nturn.release();\n}\n\
         int get() {\nreturn count;\n}",
        ["turn.acquire()", "turn.acquireUninterruptibly()"],
        COUNTS_TO_TWO,
    ),
    correct(
        "Merged",
        "final Map<String, Integer> counts = new ConcurrentHashMap<>();\nvoid add() {\ncounts.merge(\"a\", 1, Integer::sum);\n}\n\
         int get() {\nreturn counts.get(\"a\");\n}",
        ["new ConcurrentHashMap<>()", "Collections.synchronizedMap(new HashMap<>())"],
        COUNTS_TO_TWO,
    ),
    correct(
        "Lazy",
        "volatile Object made;\nsynchronized Object get() {\nif (made == null)\nmade = new Object();\nreturn made;\n}",
        [
            "synchronized Object get() {",
            "Object get() {\nreturn made != null ? made : make();\n}\nsynchronized Object make() {",
        ],
        "Object[] got = new Object[2]; both(() -> got[0] = it.get(), () -> got[1] = it.get()); assertSame(got[0], got[1]);",
    ),
    correct(
        "Guarded",
        "boolean full;\nsynchronized void await() throws Exception {\nwhile (!full)\nwait();\n}\n\
         synchronized void put() {\nfull = true;\nnotifyAll();\n}",
        ["full = true;\nnotifyAll();", "notify();\nfull = true;"],
        "both(it::await, it::put); assertTrue(it.full);",
    ),
    correct(
        "Ordered",
        "final Object a = new Object(), b = new Object();\nint count;\nvoid add() {\nsynchronized (a) {\nsynchronized (b) {\ncount++;\n}\n}\n}\n\
         int get() {\nreturn count;\n}",
        ["synchronized (a) {\nsynchronized (b)", "synchronized (b) {\nsynchronized (a)"],
        COUNTS_TO_TWO,
    ),
    correct(
        "Flagged",
        "volatile boolean ready;\nint value;\nvoid publish() {\nvalue = 7;\nready = true;\n}\n\
         int take() {\nwhile (!ready) Thread.yield();\nreturn value;\n}",
        ["int value;", "volatile int value;"],
        r#"Thread writer = spawn("writer", it::publish); assertEquals(7, it.take()); writer.join();"#,
    ),
    correct(
        "Pooled",
        "final LongAdder sum = new LongAdder();\nlong work() throws Exception {\nExecutorService pool = Executors.newFixedThreadPool(2);\n\
         for (int i = 0; i < 4; i++) pool.execute(() -> sum.increment());\npool.shutdown();\n\
         pool.awaitTermination(10, TimeUnit.SECONDS);\nreturn sum.sum();\n}",
        ["newFixedThreadPool(2)", "newCachedThreadPool()"],
        "assertEquals(4, it.work());",
    ),
    correct(
        "Confined",
        "final ThreadLocal<int[]> own = ThreadLocal.withInitial(() -> new int[1]);\nint next() {\nreturn ++own.get()[0];\n}",
        ["return ++own.get()[0];", "int[] mine = own.get();\nown.set(new int[] {mine[0] + 1});\nreturn own.get()[0];"],
        "int[] got = new int[2]; both(() -> got[0] = it.next(), () -> got[1] = it.next()); assertEquals(2, got[0] + got[1]);",
    ),
    correct(
        "Stoppable",
        "volatile boolean stopped;\nvoid work() {\nwhile (!stopped)\nLockSupport.parkNanos(1000000);\n}\nvoid stop() {\nstopped = true;\n}",
        ["void stop", "synchronized void stop"],
        r#"Thread worker = spawn("worker", it::work); Thread.sleep(10); it.stop(); worker.join(3000); assertFalse(worker.isAlive());"#,
    ),
];
