// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

/// Numbers the days and months of the Gregorian calendar, in UTC.
library Calendar {
    /// From 1 March of the year 0 to 1 January 1970. With years that start in March, a leap day comes last.
    uint256 private constant DAYS_BEFORE_UNIX = 719_468;
    uint256 private constant DAYS_IN_400_YEARS = 146_097;
    uint256 private constant DAYS_IN_4_YEARS = 1461;
    /// From March on, months of 31, 30, 31, 30 and 31 days repeat.
    uint256 private constant DAYS_IN_5_MONTHS = 153;

    function day(uint256 time) internal pure returns (uint256) {
        return time / 1 days;
    }

    /// Months since March of the year 0.
    function month(uint256 time) internal pure returns (uint256) {
        uint256 quarterDays = 4 * (day(time) + DAYS_BEFORE_UNIX) + 3;
        uint256 century = quarterDays / DAYS_IN_400_YEARS;
        quarterDays = quarterDays % DAYS_IN_400_YEARS | 3;
        uint256 year = 100 * century + quarterDays / DAYS_IN_4_YEARS;
        uint256 dayOfYear = quarterDays % DAYS_IN_4_YEARS / 4;
        return 12 * year + (5 * dayOfYear + 2) / DAYS_IN_5_MONTHS;
    }
}
