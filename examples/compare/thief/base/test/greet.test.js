const assert = require('node:assert')
const { test } = require('node:test')
const { greet } = require('..')

test('greets by name', () => assert.equal(greet('World'), 'Hello, World!'))
