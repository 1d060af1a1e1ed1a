package ledger;

import com.google.gson.Gson;
import java.util.Map;
import java.util.TreeMap;

final class Ledger {
  static final class Entry {
    String account;
    long cents;
  }

  static Map<String, Long> balances(String text) {
    Map<String, Long> totals = new TreeMap<>();
    for (Entry entry : new Gson().fromJson(text, Entry[].class)) {
      totals.merge(entry.account, entry.cents, Long::sum);
    }
    return totals;
  }
}
