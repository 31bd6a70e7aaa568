package regminer.plan;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;
import javax.inject.Named;
import javax.inject.Singleton;
import org.apache.maven.building.Source;
import org.apache.maven.model.BuildBase;
import org.apache.maven.model.Dependency;
import org.apache.maven.model.Model;
import org.apache.maven.model.ModelBase;
import org.apache.maven.model.Profile;
import org.apache.maven.model.building.DefaultModelProcessor;
import org.apache.maven.model.building.ModelProcessor;
import org.eclipse.sisu.Priority;
import org.eclipse.sisu.Typed;

/** Takes out of every POM, as it is read, what would stop Maven before the reporter has its turn. */
@Named
@Singleton
@Priority(100)
@Typed(ModelProcessor.class)
public final class DefaultPomReader extends DefaultModelProcessor {
  /** The files of all POMs read, those of parents, imports and dependencies among them. */
  static final Set<String> READ = new ConcurrentSkipListSet<>();
  static final Set<String> MISSING_MODULES = new ConcurrentSkipListSet<>();
  /** The files that switch profiles on, as the POMs write them. */
  static final Set<String> SWITCHES = new ConcurrentSkipListSet<>();

  public DefaultPomReader() {}

  @Override
  public Model read(InputStream input, Map<String, ?> options) throws IOException {
    // An empty report tells that Maven itself works, and that a failure is the build's.
    Reporter.REPORT.toFile().createNewFile();
    Map<String, Object> lenient = new HashMap<>(options);
    lenient.put(IS_STRICT, false);
    Model model = super.read(input, lenient);
    Source source = (Source) options.get(SOURCE);
    File file = new File(source == null ? "" : source.getLocation());
    READ.add(file.getPath());

    // Packagings and wagons come from build extensions, and none of them has a say in compiling.
    if (!"pom".equals(model.getPackaging())) {
      model.setPackaging("jar");
    }
    if (model.getBuild() != null) {
      model.getBuild().setExtensions(new ArrayList<>());
    }
    repair(model, model.getBuild(), file);
    for (Profile profile : model.getProfiles()) {
      repair(profile, profile.getBuild(), file);
      if (profile.getActivation() != null && profile.getActivation().getFile() != null) {
        String exists = profile.getActivation().getFile().getExists();
        SWITCHES.add(String.valueOf(exists != null ? exists : profile.getActivation().getFile().getMissing()));
      }
    }
    return model;
  }

  private static void repair(ModelBase model, BuildBase build, File pom) {
    if (build != null) {
      build.getPlugins().forEach(plugin -> plugin.setExtensions(false));
      if (build.getPluginManagement() != null) {
        build.getPluginManagement().getPlugins().forEach(plugin -> plugin.setExtensions(false));
      }
    }
    List<Dependency> dependencies = new ArrayList<>(model.getDependencies());
    if (model.getDependencyManagement() != null) {
      dependencies.addAll(model.getDependencyManagement().getDependencies());
    }
    dependencies.stream().filter(each -> "bundle".equals(each.getType())).forEach(each -> each.setType("jar"));

    if (pom.toPath().startsWith(Reporter.ROOT)) {
      model.getModules().removeIf(module -> {
        File named = new File(pom.getParentFile(), module);
        File file = named.isFile() ? named : new File(named, "pom.xml");
        // The POM of a module that is not needed has been emptied.
        if (module.contains("${") || file.isFile()) {
          return file.isFile() && file.length() == 0;
        }
        if (model instanceof Model) {
          MISSING_MODULES.add(Reporter.ROOT.relativize(file.toPath().normalize()).toString());
        }
        return true;
      });
    }
  }
}
