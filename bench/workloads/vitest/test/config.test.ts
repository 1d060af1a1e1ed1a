import { expect, test } from 'vitest';
import { load, supports } from '../src/config';

test('has a default term', () => {
  expect(load('clients: ^2.1.0')).toEqual({ term: '30d', clients: '^2.1.0' });
});

test('refuses what is no range', () => {
  expect(() => load('clients: newest')).toThrow();
});

test.each([['2.0.9', false], ['2.1.0', true], ['2.9.9', true], ['3.0.0', false]])('client %s', (version, supported) => {
  expect(supports(load('clients: ^2.1.0'), version)).toBe(supported);
});
