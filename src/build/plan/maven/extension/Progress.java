package regminer.plan;

/** Tells the host how far the build has come. */
final class Progress {
  private Progress() {}

  static void show(String activity, int done, int total) {
    System.out.println("regminer: " + done + "/" + total + " Maven is " + activity);
  }
}
