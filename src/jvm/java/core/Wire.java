package regminer;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/**
 * The connection to the host. A request is a counted list of counted strings. A reply is one line of JSON
 * behind a mark that the host chose, which sets it apart from whatever else is printed.
 */
final class Wire {
    private final DataInputStream in =
            new DataInputStream(new BufferedInputStream(new FileInputStream(FileDescriptor.in)));
    private final OutputStream out = new FileOutputStream(FileDescriptor.out);
    private final String mark;

    Wire() throws IOException {
        mark = read().get(0);
        // An exit code alone does not tell System.exit(143) from a signal.
        Runtime.getRuntime().addShutdownHook(new Thread() {
            @Override
            public void run() {
                if (isExitCalled()) {
                    send("exiting");
                }
            }
        });
    }

    private static boolean isExitCalled() {
        for (StackTraceElement[] stack : Thread.getAllStackTraces().values()) {
            for (StackTraceElement frame : stack) {
                if (frame.getClassName().equals("java.lang.Runtime") && frame.getMethodName().equals("exit")) {
                    return true;
                }
            }
        }
        return false;
    }

    /** How many more milliseconds a test gets that has reached its limit: those that it lost to a busy machine. */
    long extension() throws IOException {
        send("overdue");
        List<String> answer = read();
        return answer.isEmpty() ? 0 : Long.parseLong(answer.get(0));
    }

    /** The next request; empty once the host has gone. */
    List<String> read() throws IOException {
        List<String> words = new ArrayList<>();
        try {
            for (int count = in.readInt(); count > 0; count--) {
                byte[] bytes = new byte[in.readInt()];
                in.readFully(bytes);
                words.add(new String(bytes, StandardCharsets.UTF_8));
            }
        } catch (EOFException gone) {
            words.clear();
        }
        return words;
    }

    synchronized void send(Object reply) {
        try {
            out.write((mark + reply + "\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** The values that follow each occurrence of an option, in a list of options and values. */
    static List<String> values(List<String> words, String option) {
        List<String> values = new ArrayList<>();
        for (int i = 0; i + 1 < words.size(); i += 2) {
            if (words.get(i).equals(option)) {
                values.add(words.get(i + 1));
            }
        }
        return values;
    }

    static String value(List<String> words, String option) {
        return values(words, option).get(0);
    }
}
