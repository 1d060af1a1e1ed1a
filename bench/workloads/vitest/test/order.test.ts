import { expect, test } from 'vitest';
import { due, Order, total } from '../src/order';

const order = (count: number): Order => ({ placed: '2024-02-20', lines: [{ item: 'bolt', cents: 25, count }] });

test.each(Array.from({ length: 50 }, (_, i) => i + 1))('totals %i bolts', (count) => {
  expect(total(Order.parse(order(count)))).toBe(25 * count);
});

test.each([0, -1, 1.5])('refuses a count of %d', (count) => {
  expect(Order.safeParse(order(count)).success).toBe(false);
});

test.each([['9d', '2024-02-29'], ['2w', '2024-03-05']])('is due after %s', (term, date) => {
  expect(due(order(1), term)).toBe(date);
});
