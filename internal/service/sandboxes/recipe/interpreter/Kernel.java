import java.io.BufferedReader;
import java.io.FileReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import java.util.stream.Collectors;
import jdk.jshell.EvalException;
import jdk.jshell.JShell;
import jdk.jshell.Snippet;
import jdk.jshell.SnippetEvent;

/** A context for Java, on JShell. bridge.py describes what it reads and writes. Variables are system properties. */
final class Kernel {
  private static String decode(String word) {
    return new String(HexFormat.of().parseHex(word.substring(1)), StandardCharsets.UTF_8);
  }

  private static String encode(String text) {
    return " " + HexFormat.of().formatHex(String.valueOf(text).getBytes(StandardCharsets.UTF_8));
  }

  /** Runs the snippets up to the first that fails, and returns the answer for the last one. */
  private static String run(JShell shell, String code) {
    String answer = "";
    while (!code.isBlank()) {
      var next = shell.sourceCodeAnalysis().analyzeCompletion(code);
      boolean whole = next.completeness().isComplete();
      for (SnippetEvent event : shell.eval(whole ? next.source() : code)) {
        if (event.exception() instanceof EvalException thrown) {
          return "error" + encode(thrown.getExceptionClassName()) + encode(thrown.getMessage()) + "\n";
        } else if (event.status() == Snippet.Status.REJECTED || event.exception() != null) {
          String why = shell.diagnostics(event.snippet()).map(d -> d.getMessage(null)).collect(Collectors.joining("\n"));
          return "error" + encode("CompilationError") + encode(why) + "\n";
        }
        var kind = event.snippet().subKind();
        boolean shown = kind == Snippet.SubKind.TEMP_VAR_EXPRESSION_SUBKIND || kind == Snippet.SubKind.VAR_VALUE_SUBKIND;
        String value = String.valueOf(event.value());
        answer = shown ? "result" + encode(value.startsWith("\"") ? value.substring(1, value.length() - 1).translateEscapes() : value) + "\n" : "";
      }
      code = whole ? next.remaining() : "";
    }
    return answer;
  }

  public static void main(String[] pipes) throws Exception {
    System.getenv().forEach(System.getProperties()::putIfAbsent);
    try (var requests = new BufferedReader(new FileReader(pipes[0]));
        var replies = new PrintStream(pipes[1]);
        var shell = JShell.builder().executionEngine("local").build()) {
      shell.eval("import java.util.*;");
      for (String line; (line = requests.readLine()) != null; ) {
        String[] words = line.split(" ");
        Map<String, String> before = new HashMap<>();
        for (int i = 1; i < words.length; i += 2) {
          before.put(decode(words[i]), System.setProperty(decode(words[i]), decode(words[i + 1])));
        }
        String answer = run(shell, decode(words[0]));
        before.forEach((name, value) -> System.getProperties().compute(name, (key, old) -> value));
        System.out.flush();
        replies.println(answer + "end");
      }
    }
  }
}
