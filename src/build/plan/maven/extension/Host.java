package regminer.plan;

import java.io.FileInputStream;
import java.io.InputStream;
import java.io.PrintStream;
import java.util.Properties;
import org.codehaus.plexus.classworlds.ClassWorld;
import org.codehaus.plexus.classworlds.launcher.Launcher;

/**
 * Runs Maven once for each byte of input, since most of a plan's cost is starting it. Only Maven's own classes stay
 * loaded: the extension and the plugins get new realms each time, and so keep no state.
 */
public final class Host {
  private Host() {}

  public static void main(String[] arguments) throws Exception {
    Launcher launcher = new Launcher();
    launcher.setSystemClassLoader(Host.class.getClassLoader());
    try (InputStream configuration = new FileInputStream(System.getProperty("classworlds.conf"))) {
      launcher.configure(configuration);
    }
    Class<?> maven = launcher.getMainClass();
    Properties properties = System.getProperties();
    PrintStream out = System.out;
    while (System.in.read() >= 0) {
      System.setProperties((Properties) properties.clone());
      Thread.currentThread().setContextClassLoader(launcher.getMainRealm());
      maven.getMethod("doMain", String[].class, String.class, PrintStream.class, PrintStream.class)
          .invoke(maven.getConstructor(ClassWorld.class).newInstance(launcher.getWorld()), arguments,
              properties.getProperty("user.dir"), null, null);
      out.println();
      out.println(properties.getProperty("regminer.done"));
    }
    Runtime.getRuntime().halt(0);
  }
}
