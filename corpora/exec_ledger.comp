#version 450
// Each invocation settles one account: it replays the account's transactions, charges fees and
// interest, rates the account, and then compares itself with the rest of its workgroup.

layout(local_size_x = 32) in;

const int ENTRIES = 8;
const int TIERS = 4;
const uint GROUP = 32;

layout(std430, binding = 0) readonly buffer Journal {
    int rate;
    int overdraft;
    uint day;
    uint flags;
    int amounts[];
} journal;

struct Statement {
    int balance;
    int fees;
    int lowest;
    uint rating;
    uint rank;
    uint checksum;
};

layout(std430, binding = 1) writeonly buffer Statements {
    Statement statements[];
};

struct Account {
    int balance;
    int fees;
    int lowest;
    uint declined;
    bool frozen;
};

shared int balances[GROUP];
shared int totals[GROUP];

const int thresholds[TIERS] = int[](-50, 0, 120, 400);

uint checksum = 17u;

void record(int value) {
    checksum = (checksum << 5 | checksum >> 27) ^ uint(value);
}

// Keeps every amount small, so that no sum overflows.
int narrow(int amount) {
    return bitfieldExtract(amount, 0, 10);
}

int feeFor(int amount, uint kind) {
    int fee = 0;
    switch (kind) {
    case 0u:
        break;
    case 1u:
        fee = 1;
        break;
    case 2u:
        fee = 2;
        // A foreign payment also pays the percentage.
    case 3u:
        fee += abs(amount) / 50;
        break;
    default:
        fee = min(abs(amount) >> 3, 9);
    }
    return fee;
}

bool post(inout Account account, int amount, int limit) {
    int after = account.balance + amount;
    if (after <= -limit) {
        account.declined += 1u;
        account.frozen = account.declined >= 3u;
        return false;
    }
    account.balance = after;
    account.lowest = min(account.lowest, after);
    return true;
}

int interestOn(int balance, int rate) {
    if (balance > 0) {
        return balance * rate / 100;
    }
    // A debt costs twice the rate, rounded against the customer.
    return -((-balance * rate * 2 + 99) / 100);
}

uint tierOf(int balance) {
    uint tier = 0u;
    for (int i = 0; i < TIERS; ++i) {
        if (balance >= thresholds[i]) {
            tier += 1u;
        }
    }
    return tier;
}

void sortAmounts(inout int amounts[ENTRIES]) {
    for (int i = 1; i < ENTRIES; ++i) {
        int moving = amounts[i];
        int place = i;
        while (place != 0) {
            if (amounts[place - 1] <= moving) {
                break;
            }
            amounts[place] = amounts[place - 1];
            place -= 1;
        }
        amounts[place] = moving;
    }
}

uint commonFactor(uint a, uint b) {
    while (b != 0u) {
        uint rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

uint ratingOf(Account account, int median) {
    uint rating = tierOf(account.balance) * 10u;
    if (account.frozen) {
        return 0u;
    }
    if (account.lowest < 0) {
        rating /= 1u + (account.declined & 7u);
    } else {
        rating += 5u;
    }
    rating += commonFactor(uint(abs(median)), 12u);
    return rating;
}

Account replay(uint first, out int amounts[ENTRIES]) {
    Account account = Account(20, 0, 20, 0u, false);
    int limit = abs(narrow(journal.overdraft));
    for (int i = 0; i < ENTRIES; ++i) {
        int amount = narrow(journal.amounts[first + uint(i)]);
        amounts[i] = amount;
        if (account.frozen || amount == 0) {
            continue;
        }
        uint kind = (journal.day + uint(i)) % 5u;
        int fee = (journal.flags & 1u) == 0u ? feeFor(amount, kind) : 1;
        if (post(account, amount - fee, limit)) {
            account.fees += fee;
            record(amount);
        }
    }
    return account;
}

int groupTotal(uint self, int balance) {
    totals[self] = balance;
    barrier();
    for (uint stride = GROUP / 2u; stride != 0u; stride >>= 1) {
        if (self < stride) {
            totals[self] += totals[self + stride];
        }
        barrier();
    }
    return totals[0];
}

uint rankOf(uint self, int balance) {
    balances[self] = balance;
    barrier();
    uint rank = 0u;
    for (uint other = 0u; other < GROUP; ++other) {
        bool isAhead = balances[other] > balance;
        bool isTied = balances[other] == balance && other < self;
        rank += isAhead || isTied ? 1u : 0u;
    }
    return rank;
}

void main() {
    uint self = gl_LocalInvocationIndex;
    uint number = gl_GlobalInvocationID.x;

    int amounts[ENTRIES];
    Account account = replay(number * uint(ENTRIES), amounts);
    account.balance += interestOn(account.balance, journal.rate & 15);

    sortAmounts(amounts);
    int median = (amounts[ENTRIES / 2 - 1] + amounts[ENTRIES / 2]) / 2;
    record(median);
    record(groupTotal(self, account.balance));

    uint rank = rankOf(self, account.balance);
    uint rating = ratingOf(account, median);
    statements[number] = Statement(account.balance, account.fees, account.lowest, rating, rank, checksum);
}
