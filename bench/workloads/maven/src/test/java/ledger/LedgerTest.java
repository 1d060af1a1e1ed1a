package ledger;

import static org.junit.Assert.assertEquals;

import java.util.Map;
import org.junit.Test;

public class LedgerTest {
  @Test
  public void addsUp() {
    assertEquals(Map.of("cash", 7L), Ledger.balances("[{account: cash, cents: 3}, {account: cash, cents: 4}]"));
  }

  @Test
  public void startsEmpty() {
    assertEquals(Map.of(), Ledger.balances("[]"));
  }
}
