package regminer;

/** Which of the code that runs is reported. The host has the same names. */
enum Coverage {
    NONE,
    METHODS,
    /** Methods and lines, and the classes whose lines ran on several threads. */
    LINES,
    /** Methods and lines, for each test of a class. */
    BY_TEST,
    /** Methods alone, for each test of a class. */
    METHODS_BY_TEST,
    /** Methods, the sites that each thread came to, and the threads that are stuck at the end. */
    SITES,
    /** Measured by JaCoCo's agent, which has to see the classes as they were compiled. */
    BRANCHES
}
