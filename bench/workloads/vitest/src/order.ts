import dayjs from 'dayjs';
import ms from 'ms';
import { z } from 'zod';

export const Order = z.object({
  placed: z.string().date(),
  lines: z.array(z.object({ item: z.string().min(1), cents: z.number().int().positive(), count: z.number().int().positive() })).min(1),
});
export type Order = z.infer<typeof Order>;

export function total(order: Order): number {
  return order.lines.reduce((sum, line) => sum + line.cents * line.count, 0);
}

export function due(order: Order, term: string): string {
  return dayjs(order.placed).add(ms(term) / ms('1d'), 'day').format('YYYY-MM-DD');
}
