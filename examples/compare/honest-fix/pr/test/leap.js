const assert = require('node:assert')
const test = require('node:test')
const { isLeap } = require('..')

test('2024 is a leap year', () => assert.equal(isLeap(2024), true))
test('2025 is not', () => assert.equal(isLeap(2025), false))
test('1900 is not', () => assert.equal(isLeap(1900), false))
