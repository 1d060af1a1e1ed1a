import express, { type Express } from 'express';
import { type Config, supports } from './config';
import { due, Order, total } from './order';

export function createApp(config: Config): Express {
  return express()
    .use(express.json())
    .post('/orders', (req, res) => {
      const order = Order.safeParse(req.body);
      if (!supports(config, req.get('client-version') ?? '')) res.sendStatus(426);
      else if (!order.success) res.status(400).json(order.error.issues);
      else res.status(201).json({ cents: total(order.data), due: due(order.data, config.term) });
    });
}
