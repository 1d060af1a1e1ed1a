import request from 'supertest';
import { expect, test } from 'vitest';
import { createApp } from '../src/app';

const app = createApp({ term: '1w', clients: '^2.0.0' });
const order = { placed: '2024-01-01', lines: [{ item: 'nut', cents: 10, count: 3 }] };
const post = (version: string, body: object) => request(app).post('/orders').set('client-version', version).send(body);

test('takes an order', async () => {
  expect((await post('2.0.0', order).expect(201)).body).toEqual({ cents: 30, due: '2024-01-08' });
});

test('refuses an empty order', () => post('2.0.0', { ...order, lines: [] }).expect(400));

test('refuses an old client', () => post('1.0.0', order).expect(426));
